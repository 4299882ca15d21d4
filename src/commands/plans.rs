//! `tf plans`: what is waiting in this directory, and whether it still holds.

use jiff::Timestamp;

use super::Launch;
use crate::failure::Result;
use crate::gate::receipt::Status;
use crate::view::page::{Page, Tone};
use crate::view::{self, count};
use crate::workflow::saved::faults_of;

pub fn run(launch: &Launch) -> Result<u8> {
    let session = launch.session("plans")?;
    let stack = &session.site.stack;
    let (mut here, elsewhere): (Vec<_>, Vec<_>) = session
        .store
        .plans_waiting()
        .into_iter()
        .partition(|entry| entry.receipt.place.directory == stack.directory);
    if here.is_empty() {
        let newest = session.store.plans_at(stack).into_iter().next();
        here.extend(newest.filter(|entry| entry.receipt.status == Status::Expired));
    }

    let mut page = Page::for_report();
    if here.is_empty() {
        page.line("", "No plan is waiting here.");
    }
    for entry in &here {
        let receipt = &entry.receipt;
        let faults = faults_of(&session, entry)?;
        let (tone, validity) =
            if faults.is_empty() { (Tone::Good, "valid") } else { (Tone::Bad, "cannot be applied") };
        let facts = format!(
            "made {} ago, workspace {}",
            view::age(receipt.age(Timestamp::now())),
            receipt.place.workspace
        );
        page.headline(tone, &format!("{}  {validity}:", entry.id()), &facts).prose("  ", &receipt.summary);
        let variables = receipt.options.variables.keys().map(|name| format!("var.{name}"));
        let options: Vec<String> = receipt.options.words().into_iter().chain(variables).collect();
        if !options.is_empty() {
            page.prose("  with ", &options.join(" "));
        }
        page.bullets(&faults, 8);
    }
    if !elsewhere.is_empty() {
        let places: Vec<String> = elsewhere
            .iter()
            .map(|entry| format!("{}  {}", entry.id(), entry.receipt.place.directory.display()))
            .collect();
        page.blank()
            .line("", format_args!("{} waiting elsewhere:", count(places.len(), "plan")))
            .list("  ", &places, 10);
    }
    view::print_text(page.text())?;
    Ok(0)
}
