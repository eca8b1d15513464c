package harness

import (
	"slices"
	"time"
)

// StartPatience is Patience for the start of a JVM, which takes seconds of CPU
// and so minutes on a busy machine.
const StartPatience = 10 * time.Minute

// Java returns a command line that starts a JVM cheaply, followed by args.
func Java(args ...string) []string {
	return slices.Concat([]string{
		"java", "-XX:+DisplayVMOutputToStderr", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
	}, args)
}

// Maven returns a command line for a quiet Maven run, followed by args.
func Maven(args ...string) []string {
	return slices.Concat([]string{"env", "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC", "mvn", "--batch-mode", "--quiet"}, args)
}
