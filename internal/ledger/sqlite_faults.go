package ledger

import (
	"errors"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

func isDamage(err error) bool {
	code := sqliteCode(err)
	return code == codes.SQLITE_CORRUPT || code == codes.SQLITE_NOTADB || errors.Is(err, errDamaged)
}

func (db *embedded) advice(err error) string {
	code := sqliteCode(err)
	switch {
	case code == codes.SQLITE_FULL || code == codes.SQLITE_IOERR:
		return "; the disk may be full. Finished work is safe: free some space and type the same command again"
	case isDamage(err):
		return "; it is damaged. Bring back a backup with: tranche restore FILE"
	case code == codes.SQLITE_READONLY || code == codes.SQLITE_CANTOPEN || code == codes.SQLITE_PERM:
		return "; check its permissions, or name another folder with --store"
	case code == codes.SQLITE_BUSY:
		return "; another process has held it for minutes, and may be suspended"
	}
	return ""
}
