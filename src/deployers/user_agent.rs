//! Which managedFields entries a program can have written. An audit log often gives a request's user agent, but not
//! its field manager.

use super::managers::{KnownManager, family, updater};
use super::{helm, kubectl};
use crate::model::entry::{Class, Owner};

/// How well a user agent fits a manager's name.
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

    let agent = updater(program);
    let is_same_tool = family(owner).is_some() && family(owner) == family(&agent);
    let is_custom_name = updater(&owner.manager).class() == Class::Unknown && agent.class() != Class::Controller;
    let may_embed_deployer = agent.class() == Class::Unknown && owner.deploys();

    if is_same_tool || is_custom_name || may_embed_deployer { AgentFit::ChosenName } else { AgentFit::Never }
}

/// Helm spells its name otherwise in its user agent than in its entries, and people would take that for two tools.
pub fn tool_of(program: &str) -> &str {
    if program.eq_ignore_ascii_case(helm::MANAGER) { helm::MANAGER } else { program }
}

fn is_named_after(manager: &str, program: &str) -> bool {
    let (manager, program) = (manager.trim_end_matches(".exe"), program.trim_end_matches(".exe"));
    manager.eq_ignore_ascii_case(program) || kubectl::is_subcommand_of(program, manager)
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
        assert!(agent_fit(program, &updater(manager)) == fit, "{program} as {manager}");
    }
}
