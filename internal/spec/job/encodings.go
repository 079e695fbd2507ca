package job

// Encoding is one that tables are often saved in, and the languages that use it.
type Encoding struct{ Name, Languages string }

// UsualEncodings are offered to someone whose file is not UTF-8.
func UsualEncodings() []Encoding {
	return []Encoding{
		{"windows-1252", "English, French, German, Spanish and other Western European"},
		{"windows-1250", "Czech, Polish, Hungarian and other Central European"},
		{"windows-1251", "Russian, Ukrainian, Bulgarian"},
		{"windows-1253", "Greek"},
		{"windows-1254", "Turkish"},
		{"windows-1255", "Hebrew"},
		{"windows-1256", "Arabic, Persian"},
		{"windows-1257", "Estonian, Latvian, Lithuanian"},
		{"windows-874", "Thai"},
		{"gbk", "Simplified Chinese"},
		{"big5", "Traditional Chinese"},
		{"shift_jis", "Japanese"},
		{"euc-kr", "Korean"},
		{"macintosh", "Western European, from Excel on an older Mac"},
		{"utf-16le", "Any language, as UTF-16 with no byte-order mark"},
	}
}
