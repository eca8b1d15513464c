// Package nacos translates between Rollcall's domain and Nacos's protocols. It
// holds what grpcapi and httpapi have in common.
package nacos

// A Rule declares who may use an HTTP route or a gRPC request type. The
// operation behind it does the checking; a test walks the tables and holds
// every row to its declaration. The zero Rule is no declaration.
type Rule string

// The rules.
const (
	Open  Rule = "open"  // Anyone. It shows no service, config or user.
	Login Rule = "login" // Any user. What it shows is filtered by their rights.
	Read  Rule = "read"  // A user who may read the service or config.
	Write Rule = "write" // A user who may write the service or config.
	Admin Rule = "admin" // An administrator.
)

// Each returns what convert makes of each item.
func Each[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for n, item := range items {
		converted[n] = convert(item)
	}
	return converted
}

// Page returns one page of all. Pages count from 1, and those past the end are empty.
func Page[T any](all []T, number, size int) []T {
	before := max(number, 1) - 1
	if size <= 0 || before > len(all)/size {
		return nil
	}
	all = all[before*size:]
	return all[:min(size, len(all))]
}
