package healthcheck_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollcall-registry/rollcall/internal/naming"
	"github.com/rollcall-registry/rollcall/internal/naming/healthcheck"
)

func TestChecksFollowTheSwitches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 3, 6)
		set := func(name naming.Switch, value string) {
			_, err := w.nodes[0].Settings.SetSwitch(t.Context(), naming.SwitchChange{Switch: name, Value: value})
			require.NoError(t, err)
		}
		require.Equal(t, 6, w.after(20*time.Second))
		set(naming.SwitchChecks, "false")
		w.after(time.Second)
		w.always(healthcheck.Doubtful)
		require.Equal(t, 6, w.after(time.Minute))
		w.mu.Lock()
		checked := len(w.checked)
		w.mu.Unlock()
		require.Zero(t, checked)

		set(naming.SwitchCheckTimes, "30")
		set(naming.SwitchChecks, "true")
		require.Equal(t, 6, w.after(time.Minute), "30 checks take longer")
		require.Zero(t, w.after(2*time.Minute))
	})
}

func TestChecksKeepThePaceThatIsSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 3, 6)
		_, err := w.nodes[0].Settings.SetSwitch(t.Context(), naming.SwitchChange{Switch: naming.SwitchTCPPace, Value: `{"min":60000,"max":60000}`})
		require.NoError(t, err)
		require.Equal(t, 6, w.after(10*time.Second), "the first check comes within 5 s")
		w.always(healthcheck.Failed)
		require.Equal(t, 6, w.after(45*time.Second))
		require.Zero(t, w.after(15*time.Second))
	})
}
