# Tools that are not on PATH are installed once into TOOLS; none needs root.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/checkrein/tools
export PATH := $(TOOLS)/bin:$(PATH)
export CGO_ENABLED := 0

.PHONY: build generate
build:
	go build -o bin/ ./cmd/...

generate:
	controller-gen object crd:allowDangerousTypes=true paths=./api/v1alpha1 output:crd:dir=config/crd
