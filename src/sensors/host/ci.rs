//! What GitHub Actions, GitLab CI and Jenkins say of a checkout, which they leave detached.

use super::first_variable;

pub(super) fn commit() -> Option<String> {
    first_variable(&["GITHUB_SHA", "CI_COMMIT_SHA"]).or_else(|| of_jenkins(&["GIT_COMMIT"]))
}

/// For a pull request, the branch that it comes from. A tag has none.
pub(super) fn branch() -> Option<String> {
    let github = || first_variable(&["GITHUB_REF"])?.strip_prefix("refs/heads/").map(str::to_owned);
    let with_remote = || {
        let name = of_jenkins(&["GIT_BRANCH"])?;
        let prefixes = ["refs/remotes/origin/", "refs/heads/", "origin/"];
        Some(prefixes.iter().find_map(|it| name.strip_prefix(it)).unwrap_or(&name).to_owned())
    };
    let jenkins = || of_jenkins(&["CHANGE_BRANCH", "BRANCH_NAME"]).or_else(with_remote);
    let name = first_variable(&[
        "GITHUB_HEAD_REF",
        "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
        "CI_COMMIT_BRANCH",
    ])
    .or_else(github)
    .or_else(|| jenkins().filter(|_| of_jenkins(&["TAG_NAME"]).is_none()))?;
    // A fork's `main` is not the project's.
    let target = first_variable(&["GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME"])
        .or_else(|| of_jenkins(&["CHANGE_TARGET"]));
    Some(if target.as_ref() == Some(&name) { format!("fork/{name}") } else { name })
}

pub(super) fn job_url() -> Option<String> {
    let github = || {
        let [server, repository, run] = ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"]
            .map(|name| first_variable(&[name]));
        Some(format!("{}/{}/actions/runs/{}", server?, repository?, run?))
    };
    github().or_else(|| first_variable(&["CI_JOB_URL"])).or_else(|| of_jenkins(&["BUILD_URL"]))
}

/// Jenkins's variables have names that anybody might use.
fn of_jenkins(names: &[&str]) -> Option<String> {
    first_variable(&["JENKINS_URL", "JENKINS_HOME"]).and_then(|_| first_variable(names))
}
