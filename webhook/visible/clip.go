package visible

// Clip shortens text to at most so many characters, of which the last is then an ellipsis.
func Clip(text string, characters int) string {
	cut := 0
	for at := range text {
		characters--
		if characters < 0 {
			return text[:cut] + "…"
		}
		cut = at
	}
	return text
}
