package console

import (
	"testing"

	"github.com/rollcall-registry/rollcall/test/harness"
)

func TestAnOpenConfirmationWarnsOfWhatHasBecomeTheLastInstance(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	first, _ := provide(t, n, "orders")
	second, _ := provide(t, n, "orders")
	mine, theirs := open(t, n), open(t, n)
	mine.visit("/instance/disable?service=orders" + placeOf(first))
	mine.absent(".confirm .bad")
	theirs.visit("/instance/disable?service=orders" + placeOf(second))
	theirs.click("#confirm")
	theirs.see("#head", "Disabled")

	mine.click("#confirm")
	mine.see("#moved", "nothing was done")
	mine.see(".confirm .bad", "No other instance serves")
	mine.click("#confirm")
	mine.see("#head", "Disabled")
}
