module github.com/rollcall-registry/rollcall

go 1.26
