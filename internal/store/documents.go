package store

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// A document's version is the schema's: whatever changes a stored field comes
// with a migration, which the tests in e2e/released enforce.

// decode reads a stored document. A field that the program does not know is an
// error, since writing the document back would lose it.
func decode(document []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("a stored document does not fit %T: %w", into, err)
	}
	return nil
}

// decodeStrictly makes a connection scan every JSON column with decode.
func decodeStrictly(conn *pgx.Conn) {
	types := conn.TypeMap()
	types.RegisterType(&pgtype.Type{Name: "json", OID: pgtype.JSONOID, Codec: &pgtype.JSONCodec{Marshal: json.Marshal, Unmarshal: decode}})
	types.RegisterType(&pgtype.Type{Name: "jsonb", OID: pgtype.JSONBOID, Codec: &pgtype.JSONBCodec{Marshal: json.Marshal, Unmarshal: decode}})
}

// mustEncode and mustDecode handle the store's own documents, for which a failure is a bug.
func mustEncode[T any](value *T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func mustDecode[T any](document []byte, into *T) {
	if err := decode(document, into); err != nil {
		panic(err)
	}
}
