package extract

import (
	"cmp"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/emersion/go-message"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxPartDepth = 20

var useCharsets = sync.OnceFunc(func() { message.CharsetReader = charset.NewReaderLabel })

// readEmail writes a message's main headers and its body, and names its attachments.
func readEmail(out *writer, file io.Reader, encoding string) error {
	useCharsets()
	return writeMessage(out, file, encoding, 0)
}

func writeMessage(out *writer, content io.Reader, encoding string, depth int) error {
	// Only a byte-order mark is decoded here: each part names its own character set.
	mail, err := message.Read(transform.NewReader(content, unicode.BOMOverride(transform.Nop)))
	if err != nil && !message.IsUnknownCharset(err) {
		return err
	}
	out.gap(paragraphGap)
	for _, name := range []string{"From", "To", "Cc", "Date", "Subject"} {
		if value, _ := mail.Header.Text(name); value != "" {
			out.words(name + ": " + value)
			out.gap(lineGap)
		}
	}
	return writePart(out, mail, encoding, depth)
}

func writePart(out *writer, part *message.Entity, encoding string, depth int) error {
	if depth > maxPartDepth {
		return errors.New("its parts are nested too deep")
	}
	kind, parameters, _ := part.Header.ContentType()
	disposition, details, _ := part.Header.ContentDisposition()
	out.gap(paragraphGap)
	switch name := cmp.Or(details["filename"], parameters["name"]); {
	case kind == "multipart/encrypted", strings.HasSuffix(kind, "pkcs7-mime") && parameters["smime-type"] != "signed-data":
		return Unreadable("encrypted: save the message once it is decrypted")
	case strings.HasPrefix(kind, "multipart/"):
		return writeParts(out, part.MultipartReader(), kind == "multipart/alternative", encoding, depth+1)
	case kind == "message/rfc822":
		return writeMessage(out, part.Body, encoding, depth+1)
	case disposition == "attachment" || kind != "text/html" && kind != "text/plain":
		if name != "" {
			out.words("Attachment: " + name)
		}
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(part.Body, maxMarkupBytes+1))
	if len(body) > maxMarkupBytes {
		return errTooLong
	}
	if err != nil {
		return err
	}
	// A part that names its character set rightly is UTF-8 by now.
	decoded, err := decodeUndeclared(body, encoding)
	if err != nil {
		return err
	}
	if kind == "text/html" {
		return readHTML(out, strings.NewReader(decoded))
	}
	out.text(strings.TrimSpace(strings.ReplaceAll(decoded, "\r\n", "\n")))
	return nil
}

// writeParts writes every part or, of alternatives, the last that has text: it is the richest, and keeps tables.
func writeParts(out *writer, parts message.MultipartReader, alternatives bool, encoding string, depth int) error {
	chosen := ""
	for {
		part, err := parts.NextPart()
		if err == io.EOF { //nolint:errorlint // One that is wrapped means that the message is cut off.
			out.text(chosen)
			return nil
		}
		if err != nil && !message.IsUnknownCharset(err) {
			return err
		}
		into := out
		if alternatives {
			into = &writer{}
		}
		if err := writePart(into, part, encoding, depth); err != nil {
			return err
		}
		if alternatives {
			chosen = cmp.Or(into.String(), chosen)
		}
	}
}
