# Makes `terraform` mean tf. Load it with: tf shell-init fish | source

# Fish ships completions of its own for this name, and they start the engine.
complete --command terraform --erase
function terraform --wraps tf --description 'alias terraform=tf'
    command tf $argv
end
# Lets `tf doctor` see the alias.
set --global --export TF_GUARD_ALIAS fish
