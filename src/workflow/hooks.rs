//! Runs the policy's hooks around an apply.

use std::ffi::OsString;

use super::session::Session;
use crate::cmdline::operation::Mode;
use crate::engine::{helpers, signals};
use crate::failure::{Failure, Result};
use crate::review::Review;
use crate::review::memory::Briefing;
use crate::store::journal::{Event, Outcome};
use crate::view;

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    Before,
    After,
}

pub fn briefing(plan_id: &str, mode: Mode, review: &Review<'_>) -> Briefing {
    let mut json = Vec::new();
    let _ = view::json::write(&mut json, review);
    Briefing { plan_id: plan_id.to_owned(), mode, review: String::from_utf8_lossy(&json).into_owned() }
}

/// Stops at the first hook that fails.
pub fn run(session: &Session, moment: Moment, briefing: &Briefing) -> Result<()> {
    let site = &session.site;
    let (name, hooks) = match moment {
        Moment::Before => ("pre_apply", &site.policy.pre_apply),
        Moment::After => ("post_apply", &site.policy.post_apply),
    };
    let environment: [(&str, OsString); 5] = [
        ("TF_GUARD_HOOK", name.into()),
        ("TF_GUARD_MODE", briefing.mode.name().into()),
        ("TF_GUARD_DIR", site.stack.directory.clone().into()),
        ("TF_GUARD_WORKSPACE", site.stack.workspace.clone().into()),
        ("TF_GUARD_PLAN", briefing.plan_id.clone().into()),
    ];
    let limit = site.policy.hook_timeout;
    for hook in hooks {
        // A command may carry a token in an argument or a variable; its program's name does not.
        let program = hook.command.split_whitespace().find(|word| !word.contains('=')).unwrap_or_default();
        view::say_line(&format!("running the {name} hook {program}"));
        let review = session.scratch.write("review.json", briefing.review.as_bytes())?;
        let ended = helpers::run_hook(hook, &review, &environment, limit.unsigned_abs())?;
        signals::check()?;
        let problem = match ended.code {
            _ if ended.timed_out => format!("the {name} hook {program} timed out after {limit:#}"),
            0 => continue,
            code => format!("the {name} hook {program} failed with exit code {code}"),
        };
        session.journal.note(Event::Hook, Outcome::Failed, Some(problem.clone()))?;
        return Err(Failure::error(problem));
    }
    Ok(())
}
