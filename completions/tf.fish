# Completion for tf. The candidates come from tf itself, which starts no engine.

function __tf_complete
    set -l line (commandline --current-process --cut-at-cursor | string collect)
    for candidate in (command tf __complete "$line" 2>/dev/null)
        if test "$candidate" = :files
            set -l token (commandline --current-token --cut-at-cursor)
            set -l flag (string match --regex -- '^-[^=]*=' $token)
            __fish_complete_path (string replace --regex -- '^-[^=]*=' '' "$token") | string replace --regex -- '^' "$flag"
        else
            printf '%s\n' $candidate
        end
    end
end

complete --command tf --erase
complete --command tf --no-files --arguments '(__tf_complete)'
