package fault

// A FieldError is the refusal of one name or number, in a form from which a protocol
// can word it as its clients expect.
type FieldError struct {
	Err   error
	Field string
	// Blank is set if the value is empty, and Longest if it is longer than that.
	// Otherwise it holds something that is not allowed.
	Blank   bool
	Longest int
}

func (e *FieldError) Error() string { return e.Err.Error() }

func (e *FieldError) Unwrap() error { return e.Err }
