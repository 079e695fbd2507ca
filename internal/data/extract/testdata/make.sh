#!/bin/sh
# Has LibreOffice write the test documents from their sources. It needs the fonts Noto Sans and WenQuanYi Micro Hei.
set -e
cd "$(dirname "$0")"
soffice --headless --convert-to 'pdf:writer_pdf_Export:{"EncryptFile":{"type":"boolean","value":"true"},"DocumentOpenPassword":{"type":"string","value":"ferry"}}' report.fodt
mv report.pdf locked.pdf
soffice --headless --convert-to pdf report.fodt
soffice --headless --convert-to docx report.fodt
soffice --headless --convert-to pptx slides.fodp
