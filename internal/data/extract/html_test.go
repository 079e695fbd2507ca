package extract

import (
	"strings"
	"testing"
)

func TestHTMLFormattingThatChangesTheMeaning(t *testing.T) {
	for markup, want := range map[string]string{
		`10<sup>6</sup> $19<span style="vertical-align: super">99</span>`:                                                       "10^6 $19^99",
		`2<sup>n + 1</sup> 2<sup>3</sup>4 2<sup>3<sup>4</sup></sup>`:                                                            "2^(n + 1) 2^(3)4 2^(3^4)",
		`<sup>1</sup>500 log<sub>2</sub>8 CO<sub>2</sub>`:                                                                       "^(1)500 log_(2)8 CO2",
		`21<sup>st</sup> Acme<sup>®</sup> Bolt<sup>TM</sup> 1990<sup><a>[3]</a></sup>`:                                          "21st Acme® Bolt™ 1990[3]",
		`<del>$90</del><ins>$70</ins> <s>5 0 </s>40 <strike>3</strike><b style="text-decoration:line-through">0</b>`:            "~~$90~~$70 ~~5 0~~ 40 ~~30~~",
		`<del><ul><li>10<sup>6</sup><li>b</ul><table><tr><td>1<td>2</table></del>c`:                                             "- ~~10^6~~\n- ~~b~~\n\n~~1~~\t~~2~~\n\nc",
		`5 <font face="Symbol">m</font>g <i style="font-family:'Wingdings'">þ</i> <i style="font-family:Segoe UI Symbol">m</i>`: "5 µg [x] m",
	} {
		wantText(t, &Reader{}, "a.html", []byte(markup), want)
	}
}

func TestHTMLFormsKeepTheirAnswers(t *testing.T) {
	for markup, want := range map[string]string{
		`Name:<input value=Bob><input type=number value=1><textarea>2</textarea><input type=submit value=Send>`:                                    "Name: Bob 1 2",
		`<input type=checkbox checked value=on>Yes<input type=RADIO value=no>No`:                                                                   "[x] Yes [ ] No",
		`Key<input type=Password value=a><input type=hidden value=b><input hidden value=c>`:                                                        "Key",
		`<select><option>A<optgroup><option selected>B</select><select><option disabled>C<option>D<option>E</select>`:                              "B D",
		`<select multiple><option selected>A<option>B<option selected>C</select><select multiple><option>D</select><datalist><option>E</datalist>`: "A, C",
	} {
		wantText(t, &Reader{}, "a.html", []byte(markup), want)
	}
}

func TestHTMLCellsStayInTheirColumns(t *testing.T) {
	for rows, want := range map[string]string{
		`<tr><td rowspan=2>N<td>a<td>1<tr><td>b<td>2<tr><td>S<td>c<td>3`:                          "N\ta\t1\n\tb\t2\nS\tc\t3",
		`<tr><td>a<td rowspan=2 colspan=2>M<td>1<tr><td>b<td>2`:                                   "a\tM\t\t1\nb\t\t\t2",
		`<tr><td rowspan=0>N<td>1<tr><td>2<tr><td>3`:                                              "N\t1\n\t2\n\t3",
		`<thead><tr><th rowspan=9>A<th>B<tbody><tr><td>1<td>2`:                                    "A\tB\n1\t2",
		`<tr>` + strings.Repeat(`<td rowspan=9999999999 colspan=9999999999>`, 1000) + `<tr><td>1`: strings.Repeat("\t", maxSpannedColumns) + "1",
	} {
		wantText(t, &Reader{}, "a.html", []byte("<table>"+rows), want)
	}
}

func TestHTMLTextThatAStyleAttributeHides(t *testing.T) {
	for markup, want := range map[string]string{
		`a<span style="visibility: Hidden">x<b style="visibility:visible">b</b><input value=x><img alt=x></span>c`:         "a bc",
		`Pay<span style="font-size:0">x</span>ment <i style="font:0/0 a">x</i><i style="font-size:0.9em">due</i>`:          "Payment due",
		`<p style="font-size:0px">x<b style="font-size:14px">a</b> <b style="font:1rem a">b</b><b style="font-size:2em">x`: "a b",
		`<div style="font-size:0"><font size=2>a</font><img alt=b><table><td>c`:                                            "a [b]\n\nc",
		`<style>.row .cell{font-size:9pt}</style><p class=row style="font-size:0">x<b class=cell>a`:                        "a",
		`<link rel=stylesheet href=a.css><p style="font-size:0">x<b class=cell>a`:                                          "a",
		`<table><tr><td style="visibility:hidden">x<td>1<tr><td>a<td>2`:                                                    "\t1\na\t2",
		`<body style="visibility:hidden">a`:                                                                                "a",
	} {
		wantText(t, &Reader{}, "a.html", []byte(markup), want)
	}
}

func TestHTMLStyleSheets(t *testing.T) {
	const hide = ".h{display:none}"
	for css, want := range map[string]string{
		hide:                      "15",
		"#i, q { DISPLAY: none }": "15",
		`<!-- /* } */ a{content:"}"} SPAN{display:none} -->`:                          "15",
		hide + "span{display:block} .h::before{display:block} p.other{display:block}": "15",
		".h{display:none!important} #i{display:block}":                                "15",
		"@media print{a{color:red}}" + hide:                                           "15",
		".H{display:none}":                                                            "125",
		"p .h, a.h, .h:hover, :not(a, .h, b){display:none}":                           "125",
		"@media print{" + hide + "}":                                                  "125",
		"body{display:none}":                                                          "125",
		hide + ".wide{display:inline}":                                                "125",
		"#i{display:inline}" + hide:                                                   "125",
		hide + ":checked + .h{display:block}":                                         "125",
		hide + "@media (min-width:40em){.wide{display:block}}":                        "125",
		hide + `.md\:block{display:block}`:                                            "125",
		".h{display:none; @media screen{display:block}}":                              "125",
		".h{text-decoration:line-through}":                                            "1~~2~~5",
		".h{vertical-align:super}":                                                    "1^(2)5",
	} {
		wantText(t, &Reader{}, css+".html", []byte("<style>"+css+`</style>1<span id=i class="h wide md:block">2</span>5`), want)
	}
	for markup, want := range map[string]string{
		`<style media=print>` + hide + `</style><p class=h>a`:           "a",
		`<template><style>` + hide + `</style></template><p class=h>a`:  "a",
		`<style>` + hide + `</style><p class=h style="display:block">a`: "a",
		`<ol><li>a<li class=h>x<li>b</ol><style>` + hide + `</style>`:   "1. a\n2. b",
	} {
		wantText(t, &Reader{}, "a.html", []byte(markup), want)
	}
}
