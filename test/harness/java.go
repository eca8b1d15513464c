package harness

import "slices"

// Java returns a command line that starts a JVM cheaply, followed by args.
func Java(args ...string) []string {
	return slices.Concat([]string{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m"}, args)
}

// Maven returns a command line for a quiet Maven run, followed by args.
func Maven(args ...string) []string {
	return slices.Concat([]string{"env", "MAVEN_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC", "mvn", "--batch-mode", "--quiet"}, args)
}
