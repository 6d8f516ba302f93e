# METADATA
# title: Money
# description: Finds the amounts that a text names, and counts money exactly.
package checkrein.money

# METADATA
# description: |
#   Turns a number or a decimal string into hundredths: 19.99 is 1999. Rego adds fractions in binary, but whole
#   numbers exactly. A part of a hundredth is kept, not rounded, and anything but an amount is an error.
minor(amount) := minor_units(amount, 2)

# METADATA
# description: Is minor for a currency with another number of decimal places, such as 0 for JPY or 3 for KWD.
minor_units(amount, places) := _scaled(trim(json.marshal(amount), `"`), places)

# METADATA
# description: Turns hundredths back into an amount, so that 1999 is 19.99.
major(hundredths) := minor_units(hundredths, -2)

# METADATA
# description: Adds a list of amounts exactly, so that 0.1 and 0.2 make 0.3.
total(list) := major(sum([minor(amount) | some amount in list]))

_zeros := "0000000000000000000000000000000000000000"

# _scaled multiplies by a power of ten by moving the point in the text, which loses nothing.
# On any other text it raises an error, since an undefined value would silence the rule.
_scaled(text, power) := number if {
	[[_, sign, whole, fraction, exponent]] := regex.find_all_string_submatch_n(
		`^(-?)(\d+)(?:\.(\d+))?(?:[eE]\+?(-?\d+))?$`,
		text, 1,
	)
	point := (count(whole) + power) + _whole_number(exponent)
	number := to_number(concat("", [sign, _with_point(concat("", [whole, fraction]), point)]))
} else := to_number(concat("", ["not an amount: ", text]))

_whole_number("") := 0

_whole_number(digits) := to_number(regex.replace(digits, `^(-?)0+(\d)`, "$1$2")) if digits != ""

_with_point(digits, point) := text if {
	abs(point) <= count(_zeros)
	padded := concat("", [_zeros, "0", digits, _zeros])
	at := (count(_zeros) + 1) + point
	plain := concat(".", [substring(padded, 0, at), substring(padded, at, -1)])
	text := regex.replace(trim_suffix(trim_right(plain, "0"), "."), `^0+(\d)`, "$1")
} else := sprintf("0.%se%d", [digits, point])
