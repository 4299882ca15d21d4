//! `tf shell-init`: the alias and the completions, in one piece to evaluate.

use crate::cmdline::own::Shell;
use crate::failure::Result;
use crate::view;

pub fn run(shell: Shell) -> Result<u8> {
    view::print_text(match shell {
        Shell::Bash => {
            concat!(include_str!("../../completions/tf.bash"), "\n", include_str!("../../hooks/tf.bash"))
        }
        Shell::Zsh => concat!(
            "_tf() {\n",
            include_str!("../../completions/_tf"),
            "}\n\n",
            include_str!("../../hooks/tf.zsh")
        ),
        Shell::Fish => {
            concat!(include_str!("../../completions/tf.fish"), "\n", include_str!("../../hooks/tf.fish"))
        }
    })?;
    Ok(0)
}
