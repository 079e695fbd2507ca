// Package e2e tests the built tranche program as its users meet it: arguments,
// files, signals and terminals go in, and exit statuses, text and files come out.
// A provider on loopback keeps books of its own, to compare with tranche's.
// The tests run on Linux.
//
// These variables lengthen the proofs:
//
//	TRANCHE_TEST_KILLS           how many times to kill the program, such as 200
//	TRANCHE_TEST_SEED            the seed that places those kills
//	TRANCHE_TEST_BANKING77_ROWS  how many rows go through llama.cpp, up to 3080
package e2e
