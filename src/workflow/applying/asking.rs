//! The question, or the refusal where nobody can be asked.

use super::Passage;
use crate::cmdline::operation::Mode;
use crate::failure::{Failure, Kind, Result};
use crate::gate::consent::{Consent, Demand, addresses, guarded_changes, unconfirmed};
use crate::gate::receipt::Status;
use crate::review::Verdict;
use crate::review::notes::PROTECTION_LIFTED;
use crate::stack::DEFAULT_WORKSPACE;
use crate::view::question;
use crate::workflow::request::is_attended;

impl Passage<'_> {
    pub(super) fn ask(&self) -> Result<Consent> {
        let Self { session, request, candidate, review, .. } = *self;
        let guarded = guarded_changes(review);
        let open = unconfirmed(&guarded, request.args.values("confirm"));
        let records_drift = candidate.options.mode == Mode::RefreshOnly && !candidate.plan.drift.is_empty();
        let lifts_protection = review.notes.iter().any(|note| note.code == PROTECTION_LIFTED);
        let needs_yes =
            self.terms.needs_yes && (review.verdict != Verdict::Clean || records_drift || lifts_protection);
        let demand = Demand::of(&open, candidate.file.id(), needs_yes);
        if demand != Demand::Nothing && !is_attended(&request.args) {
            let mut words = vec![format!("-sha256={}", candidate.file.digest())];
            words.extend(addresses(&guarded).iter().map(|address| format!("-confirm={address}")));
            let in_store =
                candidate.entry.as_ref().is_some_and(|entry| entry.plan_path() == candidate.source);
            words.push(if in_store {
                candidate.file.id().to_owned()
            } else {
                session.site.stack.name_of(&candidate.source)
            });
            let next = request.apply_command(session, &candidate.file, &words);
            return Err(question::refusal("the plan changes", &open, next));
        }

        let answer = question::ask(&self.question(), &demand, &open);
        let is_given = matches!(answer, Ok(Some(_)));
        if demand != Demand::Nothing || !guarded.is_empty() {
            let how = match demand {
                Demand::Nothing => "named with -confirm",
                Demand::Yes => "answered yes",
                Demand::Typed(_) => "typed",
            };
            session.journal.note_answer(is_given, &guarded, how)?;
        }
        if !is_given {
            candidate.retire(Status::Declined)?;
        }
        let cancelled =
            if candidate.options.mode == Mode::Destroy { "Destroy cancelled." } else { "Apply cancelled." };
        answer?.ok_or_else(|| Failure::new(Kind::Cancelled, cancelled))
    }

    fn question(&self) -> String {
        let workspace = &self.session.site.stack.workspace;
        let place = if workspace == DEFAULT_WORKSPACE {
            String::new()
        } else {
            format!(" in workspace \"{workspace}\"")
        };
        match self.candidate.options.mode {
            Mode::Normal => format!("Do you want to perform these actions{place}?"),
            Mode::Destroy => format!("Do you really want to destroy all resources{place}?"),
            Mode::RefreshOnly => format!(
                "Would you like to update the Terraform state{place} to reflect these detected changes?"
            ),
        }
    }
}
