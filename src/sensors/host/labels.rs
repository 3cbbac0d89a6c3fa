//! The environment, batch and shard that the process's variables give.

use super::first_variable;
use crate::model::RunLabels;

/// Looks up one variable. An empty one is unset.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// What a run gets if nothing else states its labels.
pub(crate) fn default_labels() -> RunLabels {
    labels_from_variables().or(labels_from_ci())
}

/// What the user has stated in perfscribe's own variables.
pub(crate) fn labels_from_variables() -> RunLabels {
    RunLabels {
        environment: first_variable(&["PERFSCRIBE_ENVIRONMENT"]),
        batch: first_variable(&["PERFSCRIBE_BATCH"]),
        shard: first_variable(&["PERFSCRIBE_SHARD"]),
    }
}

/// The CI service's pipeline as the batch, and its job as the shard. A retry has the same ones.
pub(crate) fn labels_from_ci() -> RunLabels {
    of_any_service(&|name| first_variable(&[name]))
}

fn of_any_service(variable: Variables) -> RunLabels {
    let services = [github, gitlab, buildkite, jenkins];
    services.iter().find_map(|service| service(variable)).unwrap_or_default()
}

/// A pipeline's number means something only within its service and project.
fn of_job(service: &str, project: Option<String>, number: &str, job: Option<String>) -> RunLabels {
    let batch = match project {
        Some(project) => format!("{service}/{project}/{number}"),
        None => format!("{service}/{number}"),
    };
    RunLabels { environment: None, batch: Some(batch), shard: job }
}

/// No variable tells the jobs of a matrix apart.
fn github(variable: Variables) -> Option<RunLabels> {
    let run = variable("GITHUB_RUN_ID")?;
    Some(of_job("github", variable("GITHUB_REPOSITORY"), &run, variable("GITHUB_JOB")))
}

/// The job's name already ends in its node index or its matrix values.
fn gitlab(variable: Variables) -> Option<RunLabels> {
    let pipeline = variable("CI_PIPELINE_ID")?;
    Some(of_job("gitlab", variable("CI_PROJECT_PATH"), &pipeline, variable("CI_JOB_NAME")))
}

fn buildkite(variable: Variables) -> Option<RunLabels> {
    let build = variable("BUILDKITE_BUILD_NUMBER")?;
    let project = variable("BUILDKITE_ORGANIZATION_SLUG")
        .zip(variable("BUILDKITE_PIPELINE_SLUG"))
        .map(|(organization, pipeline)| format!("{organization}/{pipeline}"));
    let step = variable("BUILDKITE_STEP_KEY").or_else(|| variable("BUILDKITE_LABEL"));
    let job = match (step, variable("BUILDKITE_PARALLEL_JOB")) {
        (Some(step), Some(index)) => Some(format!("{step} {index}")),
        (step, index) => step.or(index),
    };
    Some(of_job("buildkite", project, &build, job))
}

fn jenkins(variable: Variables) -> Option<RunLabels> {
    // Its other variables have names that anybody might use.
    variable("JENKINS_URL").or_else(|| variable("JENKINS_HOME"))?;
    let build = variable("BUILD_NUMBER")?;
    let job = variable("STAGE_NAME").or_else(|| variable("JOB_NAME"));
    Some(of_job("jenkins", variable("JOB_NAME"), &build, job))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The batch and the shard for variables such as `A=1,B=2`.
    fn batch_and_shard(variables: &str) -> [String; 2] {
        let labels = of_any_service(&|wanted| {
            let mut pairs = variables.split(',').filter_map(|pair| pair.split_once('='));
            pairs.find(|(name, _)| *name == wanted).map(|(_, value)| value.to_owned())
        });
        [labels.batch, labels.shard].map(Option::unwrap_or_default)
    }

    #[test]
    fn a_retry_on_github_stays_in_its_batch() {
        let job = "GITHUB_REPOSITORY=a/b,GITHUB_RUN_ID=7,GITHUB_JOB=bench";
        assert_eq!(batch_and_shard(job), ["github/a/b/7", "bench"]);
        assert_eq!(batch_and_shard(&format!("{job},GITHUB_RUN_ATTEMPT=2")), batch_and_shard(job));
    }

    #[test]
    fn parallel_jobs_are_shards_of_one_batch() {
        let gitlab = "CI_PROJECT_PATH=a/b,CI_PIPELINE_ID=7,CI_JOB_NAME=bench 2/4,CI_NODE_INDEX=2";
        assert_eq!(batch_and_shard(gitlab), ["gitlab/a/b/7", "bench 2/4"]);
        let buildkite = "BUILDKITE_ORGANIZATION_SLUG=a,BUILDKITE_PIPELINE_SLUG=b,\
            BUILDKITE_BUILD_NUMBER=7,BUILDKITE_LABEL=bench,BUILDKITE_PARALLEL_JOB=2";
        assert_eq!(batch_and_shard(buildkite), ["buildkite/a/b/7", "bench 2"]);
    }

    #[test]
    fn a_build_number_counts_only_under_jenkins() {
        let build = "JOB_NAME=a/main,BUILD_NUMBER=7,STAGE_NAME=bench";
        assert_eq!(batch_and_shard(build), ["", ""]);
        let under_jenkins = format!("JENKINS_HOME=/jenkins,{build}");
        assert_eq!(batch_and_shard(&under_jenkins), ["jenkins/a/main/7", "bench"]);
    }
}
