package v1alpha1

// Name identifies a question, rule, limit or state field within its policy.
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^[A-Za-z][A-Za-z0-9_-]*$`
type Name string

// ObjectName is the name of another Kubernetes object.
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
type ObjectName string

// ToolPattern is a tool's name, in which * stands for any run of characters.
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=256
type ToolPattern string

// Path leads into a call, such as args.amount or context.records.order.status.
// +kubebuilder:validation:MaxLength=256
// +kubebuilder:validation:Pattern=`^[^.]+(\.[^.]+)*$`
type Path string

// ServiceAccount is "namespace/name", or "name" for that name in any namespace.
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
type ServiceAccount string
