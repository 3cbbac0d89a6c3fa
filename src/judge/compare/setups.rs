//! Which of the base's machines and environments a new run is held against.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::sides::Sides;
use crate::dataset::{Context, setup_name};
use crate::ingest::SourceKind;
use crate::judge::gate::Gate;
use crate::model::Side;
use crate::support::{Error, Result, some_of};

/// A machine and an environment.
pub(super) type Setup<'a> = (Option<&'a str>, Option<&'a str>);

pub(super) fn setup_of(context: &Context) -> Setup<'_> {
    (context.machine.as_deref(), context.environment.as_deref())
}

pub(super) fn name_of((machine, environment): Setup) -> String {
    setup_name(machine, environment)
}

/// How well one of the base's machines or environments fits the new side's. The best comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Same,
    /// A side does not say, or the base has a name for what may be the same.
    Possible,
    /// They differ, but they are all that the two runs have which the user named.
    Named,
}

pub(super) struct Setups<'a> {
    sides: &'a Sides,
    /// The base's setups, each with its latest context.
    pub(super) base: IndexMap<Setup<'a>, &'a Context>,
    /// The new side's, under the names that the user gave them.
    pub(super) new: BTreeSet<Setup<'a>>,
    machine: Option<&'a str>,
    environment: Option<&'a str>,
    /// Whether the base is runs of one commit that the user named, and no history of a branch.
    pub(super) is_named: bool,
}

impl<'a> Setups<'a> {
    pub(super) fn of(sides: &'a Sides, gate: &'a Gate) -> Result<Self> {
        let contexts = sides.contexts(Side::Base);
        let base: IndexMap<_, _> =
            contexts.iter().map(|context| (setup_of(context), context)).collect();
        let is_of_table = |context: &Context| {
            sides
                .sources
                .get(context.unstored.source as usize)
                .is_some_and(|source| source.kind == SourceKind::Table)
        };
        let has_table = !sides.is_own_base && contexts.iter().any(is_of_table);
        let commits: BTreeSet<_> =
            contexts.iter().filter_map(|context| context.commit.as_ref()).collect();

        // Only a table can have a machine's name from the user.
        let machine = gate
            .machine
            .as_deref()
            .filter(|wanted| has_table || base.keys().any(|(own, _)| *own == Some(wanted)));
        if let Some(wanted) =
            machine.filter(|wanted| base.keys().all(|(own, _)| *own != Some(wanted)))
        {
            let names: BTreeSet<_> =
                base.keys().map(|(own, _)| own.unwrap_or("an unnamed one")).collect();
            let names = some_of(&Vec::from_iter(names), 5);
            let message = format!(
                "the history's machines are {names}, and not {wanted:?}; choose the new side's with --machine"
            );
            return Err(Error::refusal("unknown_machine", message));
        }
        let environment = gate.environment.as_deref().filter(|_| !sides.is_own_base);
        let mut setups = Self {
            sides,
            base,
            new: BTreeSet::new(),
            machine,
            environment,
            is_named: !has_table && commits.len() <= 1,
        };
        setups.new =
            sides.contexts(Side::New).iter().map(|context| setups.of_new(context)).collect();
        Ok(setups)
    }

    /// The setup of a new run. One that states no environment has that of its folder's name, if the base has such a one.
    pub(super) fn of_new(&self, context: &'a Context) -> Setup<'a> {
        let (machine, environment) = setup_of(context);
        let of_folder = || {
            let label = &self.sides.sources.get(context.unstored.source as usize)?.label;
            self.base
                .keys()
                .filter_map(|(_, environment)| *environment)
                .find(|environment| environment == label)
        };
        (self.machine.or(machine), self.environment.or(environment).or_else(of_folder))
    }

    /// `None` if values of the two contexts must not be compared. A file of RABBIT rows names no
    /// CPU and no environment, and if it `is_baseline`, each row holds for its own GPU alone.
    pub(super) fn fit(
        &self,
        base: &Context,
        new: &'a Context,
        is_listed: bool,
        is_baseline: bool,
    ) -> Option<(Fit, Fit)> {
        let (base_machine, base_environment) = setup_of(base);
        let (machine, environment) = self.of_new(new);
        let is_cpu = self.machine.is_none() && new.is_named_by_cpu();
        // A history may have a name of the user's for a machine without a GPU.
        let may_be_named = !base.is_named_by_cpu()
            && base.driver.is_none()
            && (base.cpu.is_none() || base.cpu == new.cpu);
        let lacks_each_other = |part: fn(&Setup<'a>) -> Option<&'a str>, of_base, of_new| {
            self.is_named
                && !is_baseline
                && self.new.iter().all(|own| part(own) != of_base)
                && self.base.keys().all(|own| part(own) != of_new)
        };

        let of_machine = if base_machine == machine {
            Fit::Same
        } else if base_machine.is_none()
            || machine.is_none()
            || (is_cpu && (is_listed || may_be_named))
            || (is_listed && base.is_named_by_cpu())
        {
            Fit::Possible
        } else if lacks_each_other(|setup| setup.0, base_machine, machine) {
            Fit::Named
        } else {
            return None;
        };
        let of_environment = if base_environment == environment {
            Fit::Same
        } else if environment.is_none() || (is_listed && base_environment.is_none()) {
            Fit::Possible
        } else if lacks_each_other(|setup| setup.1, base_environment, environment) {
            Fit::Named
        } else {
            return None;
        };
        Some((of_machine, of_environment))
    }

    /// The error for a new run that fits these setups of the base equally well.
    pub(super) fn ambiguity(&self, fitting: &[Setup]) -> Error {
        let machines: BTreeSet<_> =
            fitting.iter().map(|(machine, _)| machine.unwrap_or("an unnamed one")).collect();
        if machines.len() > 1 {
            let names = some_of(&Vec::from_iter(machines), 5);
            return Error::refusal(
                "ambiguous_machine",
                format!("the base's machines are {names}; choose the new side's with --machine"),
            );
        }
        let environments: Vec<_> = fitting
            .iter()
            .map(|(_, environment)| environment.unwrap_or("an unnamed one"))
            .collect();
        let names = some_of(&environments, 5);
        Error::refusal(
            "ambiguous_environment",
            format!("the base's environments are {names}; state the new side's with --environment"),
        )
    }
}
