# A tool that is not on PATH is installed into TOOLS when a target first needs it. None needs root.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/checkrein/tools
export PATH := $(TOOLS)/bin:$(PATH):$(lastword /usr/bin $(sort $(wildcard /usr/lib/postgresql/*/bin)))

kubernetes_version := 1.34.3
etcd_version := 3.4.16
helm_version := 4.2.0
controller_tools_version := 0.23.0
setup_envtest_version := 0.25.3
golangci_lint_version := 2.12.2
regal_version := 0.39.0
postgresql_version := 18.6
node_version := 24.16.0

found = $(shell PATH='$(PATH)' command -v $1)
# tools turns programs' names into prerequisites, for those that are missing.
tools = $(foreach name,$1,$(if $(call found,$(name)),,$(TOOLS)/bin/$(name)))
node := $(if $(shell PATH='$(PATH)' node -p 'parseInt(process.versions.node) >= 22 || ""' 2>/dev/null),,$(TOOLS)/bin/node)

conda := $(firstword $(foreach name,micromamba mamba conda,$(call found,$(name))))

# link puts the programs $2 of the folder $1 on PATH.
link = mkdir -p $(@D) && ln -sf $(foreach name,$(or $2,$(@F)),$1/$(name)) $(@D)
# from_conda installs the package $1 and links its programs $2. The other ways are for machines without conda-forge.
from_conda = $(conda) create -q -y -p $(TOOLS)/$(@F) -c conda-forge --override-channels $1 && $(call link,$(TOOLS)/$(@F)/bin,$2)
from_go = GOBIN=$(@D) go install $1
from_envtest = assets=$$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v$(setup_envtest_version) \
	use $(basename $(kubernetes_version)).x --bin-dir $(TOOLS)/envtest -p path) && $(call link,"$$assets")
missing = echo 'Install $1, or micromamba so that make can.' && exit 1
install = $(if $(conda),$(call from_conda,$1,$3),$2)

$(TOOLS)/bin/controller-gen:
	$(call from_go,sigs.k8s.io/controller-tools/cmd/controller-gen@v$(controller_tools_version))

$(TOOLS)/bin/kube-apiserver:
	$(call install,kubernetes-server=$(kubernetes_version),$(from_envtest))

$(TOOLS)/bin/kubectl:
	$(call install,kubernetes-client=$(kubernetes_version),$(from_envtest))

$(TOOLS)/bin/etcd:
	$(call install,etcd=$(etcd_version),$(from_envtest))

$(TOOLS)/bin/helm:
	$(call install,kubernetes-helm=$(helm_version),$(call from_go,helm.sh/helm/v4/cmd/helm@v$(helm_version)))

$(TOOLS)/bin/golangci-lint:
	$(call install,golangci-lint=$(golangci_lint_version),$(call from_go,github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(golangci_lint_version)))

$(TOOLS)/bin/regal:
	$(call install,regal=$(regal_version),$(call from_go,github.com/open-policy-agent/regal@v$(regal_version)))

$(TOOLS)/bin/initdb:
	$(call install,postgresql=$(postgresql_version),$(call missing,PostgreSQL),initdb postgres pg_ctl psql)

$(TOOLS)/bin/node:
	$(call install,nodejs=$(node_version),$(call missing,Node.js 22 or newer),node npm npx)

# Debian's package has promtool, which conda-forge's lacks. It is only unpacked, so that no service starts.
$(TOOLS)/bin/prometheus $(TOOLS)/bin/promtool:
	$(if $(call found,apt-get),,@echo 'Install prometheus and promtool.' && exit 1)
	mkdir -p $(TOOLS)/$(@F) && cd $(TOOLS)/$(@F) && apt-get -qq download prometheus && dpkg -x prometheus_*.deb . && rm prometheus_*.deb
	$(call link,$(TOOLS)/$(@F)/usr/bin)
