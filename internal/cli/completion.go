package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// The scripts ask the binary itself, so they never fall behind it. Where it has
// no candidate, the shell completes file names.
const (
	bashCompletion = `_rollcall() {
	local IFS=$'\n'
	COMPREPLY=($("$1" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _rollcall rollcall
`
	zshCompletion = `#compdef rollcall
_rollcall() {
	local -a found=(${(f)"$(${words[1]} complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _rollcall ]]; then _rollcall; else compdef _rollcall rollcall; fi
`
	fishCompletion = `function __rollcall
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	$words[1] complete -- $words[2..] "$current" 2>/dev/null
end
complete -c rollcall -f -n 'count (__rollcall) >/dev/null' -a '(__rollcall)'
`
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCmd) Help() string {
	return "In ~/.bashrc: source <(rollcall completion bash). Likewise in ~/.zshrc, after compinit. For fish: rollcall completion fish | source"
}

func (c *completionCmd) Run(t *terminal) error {
	t.write([]byte(map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[c.Shell]))
	return nil
}

// completeCmd prints what the last of a command line's words may become.
type completeCmd struct {
	Words []string `arg:""`
}

func (c *completeCmd) Run(parsed *kong.Context, t *terminal) error {
	last := len(c.Words) - 1
	for _, candidate := range candidates(parsed.Model.Node, c.Words[:last], c.Words[last]) {
		if strings.HasPrefix(candidate, c.Words[last]) {
			t.printf("%s", candidate)
		}
	}
	return nil
}

func candidates(node *kong.Node, before []string, word string) (all []string) {
	var awaiting *kong.Flag // The flag whose value comes next.
	for _, w := range before {
		flags := flagsOf(node)
		child := slices.IndexFunc(node.Children, func(n *kong.Node) bool { return n.Name == w })
		flag := slices.IndexFunc(flags, func(f *kong.Flag) bool { return w == "--"+f.Name || w == "-"+string(f.Short) })
		switch {
		case w == "=": // Bash makes three words of --flag=value.
		case awaiting != nil:
			awaiting = nil
		case flag >= 0 && !flags[flag].IsBool():
			awaiting = flags[flag]
		case child >= 0:
			node = node.Children[child]
		}
	}
	switch {
	case awaiting != nil:
		return choices(awaiting.Value)
	case strings.HasPrefix(word, "-"):
		for _, flag := range flagsOf(node) {
			all = append(all, "--"+flag.Name)
		}
	case len(node.Positional) > 0:
		return choices(node.Positional[0])
	default:
		for _, child := range node.Children {
			if !child.Hidden {
				all = append(all, child.Name)
			}
		}
	}
	return all
}

func flagsOf(node *kong.Node) []*kong.Flag {
	return slices.Concat(cmp.Or(node.DefaultCmd, node).AllFlags(true)...)
}

func choices(value *kong.Value) []string {
	return slices.DeleteFunc(value.EnumSlice(), func(choice string) bool { return choice == "" })
}
