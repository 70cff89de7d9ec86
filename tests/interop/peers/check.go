// Checks a ledger's checkpoint, and proofs of its rows, with Go's note and tlog packages.
//
//	go run check.go VKEY LEDGER CHECKPOINT [PROOF...]
package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	return value
}

func open(vkey, signed string) (int64, tlog.Hash) {
	text := must(note.Open([]byte(signed), note.VerifierList(must(note.NewVerifier(vkey))))).Text
	lines := strings.Split(text, "\n")
	return must(strconv.ParseInt(lines[1], 10, 64)), must(tlog.ParseHash(lines[2]))
}

func main() {
	vkey, ledger := os.Args[1], string(must(os.ReadFile(os.Args[2])))
	size, root := open(vkey, string(must(os.ReadFile(os.Args[3]))))

	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return hashes, nil
	})
	count := int64(0)
	for _, line := range strings.Split(strings.TrimPrefix(ledger, "\ufeff"), "\n") {
		if strings.TrimSpace(line) != "" {
			stored = append(stored, must(tlog.StoredHashes(count, []byte(strings.TrimSuffix(line, "\r")), reader))...)
			count++
		}
	}
	if count < size || must(tlog.TreeHash(size, reader)) != root {
		must(0, fmt.Errorf("the ledger does not match its checkpoint"))
	}
	fmt.Println(size, "rows match")

	for _, path := range os.Args[4:] {
		head, signed, _ := strings.Cut(string(must(os.ReadFile(path))), "\n\n")
		lines := strings.Split(head, "\n")
		extra := must(base64.StdEncoding.DecodeString(strings.TrimPrefix(lines[1], "extra ")))
		// Disclosed payloads follow the row, after an LF.
		row, _, _ := strings.Cut(string(extra), "\n")
		index := must(strconv.ParseInt(strings.TrimPrefix(lines[2], "index "), 10, 64))
		var proof tlog.RecordProof
		for _, line := range lines[3:] {
			proof = append(proof, must(tlog.ParseHash(line)))
		}
		size, root := open(vkey, signed)
		must(0, tlog.CheckRecord(proof, size, root, index, tlog.RecordHash([]byte(row))))
		fmt.Println("row", index+1, "is proven")
	}
}
