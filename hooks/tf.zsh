# Makes `terraform` mean tf. Load it with: eval "$(tf shell-init zsh)"

alias terraform=tf
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
compdef _tf tf terraform
# Lets `tf doctor` see the alias.
export TF_GUARD_ALIAS=zsh
