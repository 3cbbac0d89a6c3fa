//! One file for each subcommand, with its arguments and its help.

pub(super) mod ab;
pub(super) mod bisect;
pub(super) mod compare;
pub(super) mod doctor;
pub(super) mod explain;
pub(super) mod export;
mod export_table;
mod export_to;
pub(super) mod history;
pub(super) mod import;
pub(super) mod iterlog;
pub(super) mod manual;
pub(super) mod monitor;
pub(super) mod nvbench;
pub(super) mod otf2;
pub(super) mod plot;
pub(super) mod profile;
pub(super) mod record;
pub(super) mod report;
pub(super) mod run;
pub(super) mod schema;
pub(super) mod serve;
pub(super) mod show;
pub(super) mod vacc;
pub(super) mod validate;
