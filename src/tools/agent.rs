//! Which entries a program can have written, for logs that give a request's user agent and not its manager.

use super::catalogue::{Catalogued, family};
use crate::model::entry::{Class, Operation, Owner};

#[derive(Clone, Copy, PartialEq)]
pub enum AgentFit {
    /// The manager is named after the program, as `kubectl-edit` is.
    OwnName,
    /// The program can have chosen the name, as with `--field-manager`.
    ChosenName,
    Never,
}

/// `program` is the product in a user agent.
pub fn agent_fit(program: &str, owner: &Owner) -> AgentFit {
    if is_named_after(&owner.manager, program) {
        return AgentFit::OwnName;
    }

    let agent = Owner::new(program, Operation::Update, "");
    let is_same_family = family(owner).is_some() && family(owner) == family(&agent);
    let is_name_free = Owner::new(&owner.manager, Operation::Update, "").class() == Class::Unknown;
    let is_program_unknown = agent.class() == Class::Unknown;

    if is_same_family || (is_name_free && agent.class() != Class::Controller) || (is_program_unknown && owner.deploys())
    {
        AgentFit::ChosenName
    } else {
        AgentFit::Never
    }
}

fn is_named_after(manager: &str, program: &str) -> bool {
    let (manager, program) = (manager.trim_end_matches(".exe"), program.trim_end_matches(".exe"));
    manager.eq_ignore_ascii_case(program) || (program == "kubectl" && manager.starts_with("kubectl-"))
}

#[test]
fn a_program_fits_its_own_names_and_those_that_it_can_choose() {
    let cases = [
        ("kubectl", "kubectl-client-side-apply", AgentFit::OwnName),
        ("kubectl.exe", "kubectl-edit", AgentFit::OwnName),
        ("Helm", "helm", AgentFit::OwnName),
        ("kubectl", "ci", AgentFit::ChosenName),
        ("argocd-application-controller", "argocd-controller", AgentFit::ChosenName),
        ("Go-http-client", "helm", AgentFit::ChosenName),
        ("kubectl", "helm", AgentFit::Never),
        ("Helm", "kubectl-edit", AgentFit::Never),
        ("kube-controller-manager", "ci", AgentFit::Never),
    ];
    for (program, manager, fit) in cases {
        assert!(agent_fit(program, &Owner::new(manager, Operation::Update, "v1")) == fit, "{program} as {manager}");
    }
}
