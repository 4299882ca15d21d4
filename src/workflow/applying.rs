//! Takes a plan through the gate: review, refresh-only check, question, hooks, a last look, apply.

use std::cell::Cell;
use std::path::Path;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::hooks::{self, Moment};
use super::planning::{Fresh, Order, cannot_save};

use super::request::{Request, is_attended};
use super::saved::{self, Candidate};
use super::session::Session;
use super::{refresh_check, teardown, verify};
use crate::cmdline::flags::Role;
use crate::cmdline::operation::Mode;
use crate::failure::{Failure, Kind, Result};
use crate::gate::consent::{Consent, Demand, addresses, guarded_changes, unconfirmed};
use crate::gate::receipt::Status;
use crate::gate::{self, Approved};
use crate::plan::state::lineage_in;
use crate::review::memory::{Briefing, Memory};
use crate::review::{Review, Verdict, review};
use crate::stack::DEFAULT_WORKSPACE;
use crate::store::journal::Event;
use crate::view::{self, count, question};

/// A refresh-only check that is older than this when the operator answers is run again.
const CHECK_LIFE: Duration = Duration::from_secs(30);

/// What a command adds to the gate.
#[derive(Clone, Copy, Default)]
pub struct Terms<'a> {
    /// The operator has not approved this plan yet, so the ordinary question is due.
    pub needs_yes: bool,
    pub verifies: bool,
    pub roll: Option<RollStep<'a>>,
}

#[derive(Clone, Copy)]
pub struct RollStep<'a> {
    pub quorum: &'a str,
    /// Refuses a plan that reaches beyond the step's member.
    pub admits: &'a dyn Fn(&Review<'_>) -> Result<()>,
    /// Set once the engine has applied the step, whatever happens after.
    pub is_applied: &'a Cell<bool>,
}

/// One plan at the gate.
struct Passage<'a> {
    session: &'a Session,
    request: &'a Request,
    candidate: &'a Candidate,
    review: &'a Review<'a>,
    memory: &'a Memory,
    terms: Terms<'a>,
}

pub fn plan_and_apply(session: &Session, request: &Request, order: &Order, terms: Terms<'_>) -> Result<()> {
    let fresh = order.plan_aloud(session, None)?.ok_or_else(|| cannot_save(session))?;
    apply(session, request, &fresh.into_candidate(session)?, Terms { needs_yes: true, ..terms })
}

pub fn apply(session: &Session, request: &Request, candidate: &Candidate, terms: Terms<'_>) -> Result<()> {
    session.recognise(candidate.options.state.as_deref(), candidate.file.lineage())?;
    let memory =
        session.learn(candidate.options.state.as_deref(), |context| context.after_plan(&candidate.plan))?;
    let review = review(&candidate.plan, &session.site.context(&memory));
    session.journal.turn_to_plan(candidate.file.digest(), &review);
    let passage = Passage { session, request, candidate, review: &review, memory: &memory, terms };

    passage.refuse_outright().inspect_err(|_| passage.show_review())?;
    if let Some(drifted) = passage.check_for_drift()? {
        return passage.record_and_plan_again(drifted);
    }
    let checked = Instant::now();
    passage.show_review();
    let consent = passage.ask()?;
    if checked.elapsed() > CHECK_LIFE
        && let Some(drifted) = passage.check_for_drift()?
    {
        return passage.record_and_plan_again(drifted);
    }
    passage.carry_out(&consent)
}

impl Passage<'_> {
    fn plan_again(&self) -> String {
        self.candidate.plan_again(self.session, self.request)
    }

    fn show_review(&self) {
        let candidate = self.candidate;
        // The drift that a recording plan holds has just been shown.
        if candidate.is_fresh
            && candidate.options.mode == Mode::RefreshOnly
            && self.review.verdict <= Verdict::Safe
        {
            return;
        }
        let age = candidate
            .receipt()
            .filter(|_| !candidate.is_fresh)
            .map(|receipt| view::age(receipt.age(Timestamp::now())));
        let about = format!(
            "plan {}{}",
            candidate.file.id(),
            age.map(|age| format!(", made {age} ago")).unwrap_or_default()
        );
        let mut page = view::review::brief(self.review, &about, candidate.is_fresh);
        if candidate.options.mode == Mode::RefreshOnly && !candidate.is_fresh {
            self.review.real_drift().for_each(|drift| view::drift::object(&mut page, &drift.into()));
        }
        view::say(&page);
    }

    /// What no answer can let through.
    fn refuse_outright(&self) -> Result<()> {
        let plan = &self.candidate.plan;
        if plan.errored {
            return Err(Failure::refusal(
                format!("plan {} errored, so it is incomplete", self.candidate.file.id()),
                self.plan_again(),
            ));
        }
        self.terms.roll.map(|step| (step.admits)(self.review)).transpose()?;
        if let Some(breach) = self.review.breaches.first() {
            let next = self.request.command_after(self.session, breach, &self.candidate.options);
            return Err(Failure::refusal(breach.summary(), next));
        }
        if plan.destroys_whole_stack() { teardown::check(self.session) } else { Ok(()) }
    }

    fn check_for_drift(&self) -> Result<Option<Fresh>> {
        refresh_check::run(self.session, self.request, self.candidate, self.review, self.memory)
    }

    fn record_and_plan_again(&self, drifted: Fresh) -> Result<()> {
        let Self { session, request, candidate, .. } = *self;
        if !is_attended(&request.args) || candidate.receipt().is_none() {
            let summary = format!(
                "plan {} touches objects that were changed outside; record the drift, then plan again",
                candidate.file.id()
            );
            let plan_the_record = request.command(session, "plan", &drifted.receipt.options);
            let record = request.command(session, "apply -auto-approve", &drifted.receipt.options);
            return Err(Failure::refusal(summary, plan_the_record).next(record).next(self.plan_again()));
        }
        let recording = drifted.into_candidate(session)?;
        let recorded = apply(session, request, &recording, Terms { needs_yes: true, ..Terms::default() });
        if recorded.as_ref().is_err_and(|failure| failure.kind == Kind::Cancelled) {
            candidate.retire(Status::Declined)?;
        }
        recorded?;

        view::say_line("the drift is recorded; planning again");
        let session = session.reread()?;
        let order = Order {
            options: candidate.options.clone(),
            variables: candidate.variables(&session, request)?,
            ..Order::as_typed(request)
        };
        plan_and_apply(&session, request, &order, self.terms)
    }

    fn ask(&self) -> Result<Consent> {
        let Self { session, request, candidate, review, .. } = *self;
        let guarded = guarded_changes(review);
        let open = unconfirmed(&guarded, request.args.values("confirm"));
        let records_drift = candidate.options.mode == Mode::RefreshOnly && !candidate.plan.drift.is_empty();
        let needs_yes = self.terms.needs_yes && (review.verdict != Verdict::Clean || records_drift);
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
            let summary = format!(
                "the plan changes {}; confirm on a terminal, or name each",
                count(addresses(&open).len(), "protected address")
            );
            let causes = open.iter().map(ToString::to_string);
            return Err(Failure::refusal(summary, request.apply_command(session, &candidate.file, &words))
                .details(causes));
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

    /// Time has passed, so everything is checked again, from the files as they are now.
    fn last_look(&self, consent: &Consent) -> Result<Approved<'_>> {
        let candidate = self.candidate;
        let now = self.session.reread()?;
        let mut faults = Vec::new();
        // A pipe can be read only once, and cannot be swapped.
        let is_pipe = candidate.source.metadata().is_ok_and(|metadata| !metadata.is_file());
        if !is_pipe
            && !saved::read_file(&candidate.source).is_ok_and(|file| file.digest() == candidate.file.digest())
        {
            faults.push(
                "the plan file was changed, superseded or removed: its hash no longer matches".to_owned(),
            );
        }
        if now.site.policy.files != self.session.site.policy.files {
            faults.push("the policy (tf.toml) changed".to_owned());
        }
        match gate::approve(&candidate.file, &candidate.warrant, &now.present(candidate.receipt())?, consent)
        {
            Ok(approved) if faults.is_empty() => return Ok(approved),
            result => faults.extend(result.err().into_iter().flatten()),
        }
        Err(Failure::refusal(format!("plan {} no longer fits", candidate.file.id()), self.plan_again())
            .details(faults))
    }

    fn before_the_engine(&self, consent: &Consent, briefing: Option<&Briefing>) -> Result<Approved<'_>> {
        // No node is drained for a plan that will be refused anyway.
        let approved = self.last_look(consent)?;
        let Some(briefing) = briefing.filter(|_| !self.session.site.policy.pre_apply.is_empty()) else {
            return Ok(approved);
        };
        hooks::run(self.session, Moment::Before, briefing).map_err(|failure| match failure.kind {
            Kind::Error => Failure::refusal(
                failure.summary + ", so nothing was applied",
                self.request.command(self.session, "apply", &self.candidate.options),
            ),
            _ => failure,
        })?;
        self.last_look(consent)
    }

    fn carry_out(&self, consent: &Consent) -> Result<()> {
        let Self { session, request, candidate, review, .. } = *self;
        let (policy, state) = (&session.site.policy, candidate.options.state.as_deref());
        let has_hooks = !policy.pre_apply.is_empty() || !policy.post_apply.is_empty();
        let briefing =
            has_hooks.then(|| hooks::briefing(candidate.file.id(), candidate.options.mode, review));

        let claim = session.store.claim(&session.place(), candidate.file.digest())?;
        let claim = claim.ok_or_else(|| saved::already_applied(&candidate.file, self.plan_again()))?;
        let prepared = self.before_the_engine(consent, briefing.as_ref()).and_then(|approved| {
            let mut flags = request.args.words(&[Role::Run, Role::View, Role::ApplyOnly]);
            flags.extend(candidate.options.state_word());
            flags.extend(request.variables_at_apply(session, &candidate.plan)?);
            session.learn(state, |context| context.before_apply(review))?;
            Ok((approved, flags, session.journal.begin(Event::Apply, None)?))
        });
        let (approved, flags, begun) = prepared.inspect_err(|_| claim.release())?;
        let ended = candidate
            .retire(Status::Used)
            .and_then(|()| session.engine.apply(&approved, &session.scratch, &flags));
        session.journal.finish(begun, ended.as_ref().map_or(1, |ended| ended.code));
        let code = ended?.code;
        if review.verdict != Verdict::Clean || !candidate.plan.drift.is_empty() {
            let event = format!("plan {} was applied after it, so it is stale", candidate.file.id());
            session.void_plans(&event, |receipt| receipt.options.state.as_deref() == state)?;
        }
        if code != 0 {
            let summary =
                "the apply did not finish, and its plan is spent; a new one shows what is left to do";
            return Err(Failure::new(Kind::Engine(code), summary).next(self.plan_again()));
        }

        self.terms.roll.inspect(|step| step.is_applied.set(true));
        let memory = session.learn(state, |context| {
            let mut memory = context.after_apply(&candidate.plan);
            memory
                .unchecked_steps
                .extend(self.terms.roll.map(|step| step.quorum.to_owned()).zip(briefing.clone()));
            memory
        })?;
        if !memory.protected.is_empty() && candidate.plan.existing.is_empty() {
            // A first apply gives the state its lineage.
            let file = state.map(Path::to_owned).or_else(|| session.site.stack.local_state());
            let bytes =
                file.map_or_else(|| session.engine.pull_state(&[]).ok(), |file| std::fs::read(file).ok());
            session.recognise(state, bytes.and_then(|bytes| lineage_in(&bytes)))?;
        }
        briefing
            .map(|briefing| {
                run_post_apply(session, state, &briefing, self.terms.roll.map(|step| step.quorum))
            })
            .transpose()?;
        if self.terms.verifies { verify::run(session, request, candidate) } else { Ok(()) }
    }
}

/// For a step of a roll over `quorum`, also notes that its hooks have passed.
pub fn run_post_apply(
    session: &Session,
    state: Option<&Path>,
    briefing: &Briefing,
    quorum: Option<&str>,
) -> Result<()> {
    hooks::run(session, Moment::After, briefing).map_err(|failure| match failure.kind {
        Kind::Error => {
            failure.within(format!("plan {} was applied, but a hook failed after it", briefing.plan_id))
        }
        _ => failure,
    })?;
    session.learn(state, |context| {
        let mut memory = context.memory.clone();
        memory.unchecked_steps.retain(|known, _| Some(known.as_str()) != quorum);
        memory
    })?;
    Ok(())
}
