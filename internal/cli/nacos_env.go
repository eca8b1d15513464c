package cli

import (
	"log/slog"
	"regexp"
	"slices"
	"strings"
)

var (
	// nacosVariable matches the settings of Nacos's image and start script.
	nacosVariable = regexp.MustCompile(`^(NACOS_.+|MYSQL_SERVICE_(DB_NAME|DB_PARAM|USER|PASSWORD)|SPRING_DATASOURCE_PLATFORM|EMBEDDED_STORAGE|` +
		`PREFER_HOST_MODE|FUNCTION_MODE|SERVER_SERVLET_CONTEXTPATH|JVM_(XM[SXN]|MM?S))=|^MODE=(standalone|cluster)$`)
	// serviceLink matches what Kubernetes sets in every pod beside a Service named nacos.
	serviceLink = regexp.MustCompile(`^NACOS_(\w+_)?(SERVICE_HOST|SERVICE_PORT\w*|PORT_\d+_\w+)=|^\w+_PORT=(tcp|udp)://`)
)

// warnOfNacosVariables names, without their values, the settings for Nacos that
// a deployment still passes on.
func warnOfNacosVariables(log *slog.Logger, environment []string) {
	var names []string
	for _, variable := range environment {
		if name, value, _ := strings.Cut(variable, "="); value != "" && nacosVariable.MatchString(variable) && !serviceLink.MatchString(variable) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		slices.Sort(names)
		log.Warn("these variables are for Nacos and have no effect: docs/migration.md says what takes their place", "variables", strings.Join(names, " "))
	}
}
