package message

// OwnText is the text that does not follow from the code and the arguments. Unlike
// the English, it is the same in every version, so it can be part of replicated state.
func (c Coded) OwnText() string {
	if c.Code == "" || c.Code == duration {
		return c.Text
	}
	return ""
}

// English words a message anew from its code and arguments.
func English(source Source) string { return english.Render(source) }
