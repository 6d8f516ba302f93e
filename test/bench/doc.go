// Package bench measures the real server from outside, beside a stock OPA server. `make bench` runs it, on Linux.
// Each comparison alternates its two sides for several rounds, and gives the median ratio with its range.
package bench
