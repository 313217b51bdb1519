//! `repair`: the plan, what was done of it, and the commands for the rest.

use super::args::{Accept, RepairArgs};
use super::output::{Output, inert, next_steps};
use super::remedy::{Commands, Offer, SAVEPOINT};
use super::reports::exit_for;
use crate::repair::{Consent, Cost, Repair, RepairOptions, Step, Way};
use crate::report::Finding;
use crate::{Kind, Result, Stores};
use serde::Serialize;
use std::collections::BTreeSet;
use std::io::{self, Write};

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    repair: &'a Repair,
    /// Those that take the ways that are still open.
    commands: Vec<String>,
}

pub fn run(args: &RepairArgs, stores: &Stores, output: &Output) -> Result<u8> {
    let mut repair = stores.repair(&args.report.location, &options(args))?;
    for finding in &mut repair.findings {
        output.adviser.advise(finding, &finding.object.clone());
    }

    let commands = &output.adviser.commands;
    let open = repair.steps.iter().filter(|step| step.taken.is_none());
    let costs: BTreeSet<_> = open.flat_map(|step| &step.ways).map(|way| way.cost).collect();
    if output.json {
        let commands = costs.iter().map(|cost| command_for(*cost, commands)).collect();
        output.print_json(&Report { repair: &repair, commands })?;
    } else {
        output.data(|out| print(out, &repair, &costs, commands))?;
    }

    Ok(match repair.steps.iter().any(|step| step.taken.is_none()) {
        true if args.yes && !costs.is_empty() => Kind::Indeterminate.exit_code(),
        true => Kind::Damaged.exit_code(),
        false => exit_for(&repair.findings),
    })
}

fn options(args: &RepairArgs) -> RepairOptions {
    let mut options = RepairOptions::new().consent(match args.accept {
        Some(Accept::Repeat) => Consent::Accept(Cost::Repeat),
        Some(Accept::Lose) => Consent::Accept(Cost::Lose),
        None if args.yes => Consent::Harmless,
        None => Consent::Plan,
    });
    if let Some(state) = &args.state.state {
        options = options.state(state);
    }
    if let Some(name) = &args.name {
        options = options.name(name);
    }
    options
}

fn command_for(cost: Cost, commands: &Commands) -> String {
    commands.repair(
        "",
        match cost {
            Cost::Nothing => "--yes",
            Cost::Repeat => "--yes --accept repeat",
            Cost::Lose => "--yes --accept lose",
        },
    )
}

fn print(
    out: &mut dyn Write,
    repair: &Repair,
    open_costs: &BTreeSet<Cost>,
    commands: &Commands,
) -> io::Result<()> {
    repair.steps.iter().try_for_each(|step| print_step(out, step, commands))?;
    for finding in &repair.findings {
        print_finding(out, finding, "")?;
        next_steps(finding).iter().try_for_each(|line| writeln!(out, "  {}", inert(line)))?;
    }
    for directory in &repair.unpaired {
        writeln!(
            out,
            "{directory:?} is half of a sink, whose open files were not checked. Give its directory, and its --state."
        )?;
    }

    for cost in open_costs {
        let words = match cost {
            Cost::Nothing => "To do what loses and repeats nothing",
            Cost::Repeat => "To accept what is repeated",
            Cost::Lose => "To accept what is lost",
        };
        writeln!(out, "{}", Offer::new(words, command_for(*cost, commands)))?;
    }
    match &repair.steps[..] {
        _ if !open_costs.is_empty() => {
            writeln!(out, "A sink or job that still runs there is stopped by that.")
        }
        _ if !repair.is_done() => Ok(()),
        [] if !repair.unpaired.is_empty() => writeln!(out, "The rest needs no repair."),
        [] => writeln!(out, "Nothing needs a repair."),
        _ => writeln!(out, "It is repaired. Run the sink, job or copy again."),
    }
}

fn print_finding(out: &mut dyn Write, finding: &Finding, indent: &str) -> io::Result<()> {
    writeln!(out, "{indent}{} ({}): {:?}", finding.kind, finding.code, finding.object)?;
    writeln!(out, "{indent}  {}", inert(&finding.message))
}

fn print_step(out: &mut dyn Write, step: &Step, commands: &Commands) -> io::Result<()> {
    writeln!(out, "{:?}", step.subject)?;
    step.findings.iter().try_for_each(|finding| print_finding(out, finding, "  "))?;
    if step.ways.is_empty() {
        writeln!(out, "  Next: {SAVEPOINT}. A sink with --state needs that, and its directory")?;
    }
    for way in step.ways.iter().filter(|way| step.taken.is_none_or(|taken| taken == way.cost)) {
        let title = match way.cost {
            _ if step.taken.is_some() => "Done",
            Cost::Nothing => "With --yes",
            Cost::Repeat => "With --accept repeat",
            Cost::Lose => "With --accept lose",
        };
        writeln!(out, "  {title}:")?;
        print_way(out, way)?;
    }

    for directory in &step.aside {
        writeln!(out, "  The damaged bytes are in {directory:?}, until you delete them.")?;
    }
    if let Some(lineage) = step.abandoned.as_ref().filter(|_| step.taken.is_some()) {
        let offer = Offer::new("To free the stream's other bytes", commands.gc(Some(lineage)));
        writeln!(out, "  {offer}")?;
    }
    Ok(())
}

fn print_way(out: &mut dyn Write, way: &Way) -> io::Result<()> {
    for (lead, lines) in [("", &way.does), ("LOSES ", &way.loses), ("REPEATS ", &way.repeats)] {
        lines.iter().try_for_each(|line| writeln!(out, "    {lead}{}", inert(line)))?;
    }
    if way.cost == Cost::Nothing {
        writeln!(out, "    no record is lost or repeated")?;
    }
    Ok(())
}
