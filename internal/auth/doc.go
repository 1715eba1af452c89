// Package auth says who is calling and what they may do.
//
// A Verifier turns an Entra access token into a caller. Rules judge that caller
// against each step of a plan. They do no I/O and never change once parsed, so
// a stored request can be judged again at any time, with no token.
// docs/rules.md describes the file.
package auth
