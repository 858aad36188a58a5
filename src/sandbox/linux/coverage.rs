//! What the session's header says is in force.

use aixgate_ledger::Layer;

use super::plan::Plan;
use crate::gate::Gate;
use crate::policy::Backend;
use crate::sandbox::Coverage;

const NO_RESTARTS: &str =
    "on this architecture, a signal can make the broker fail a file call with EINTR";

/// `no_view` is why the view was tried and not taken.
pub fn coverage(plan: &Plan, gate: &Gate, no_view: Option<String>) -> Coverage {
    let (abi, backend) = (plan.landlock, plan.backend);
    let why = no_view.map(|cause| format!(", as the view cannot start here ({cause})"));
    let mut layers = vec![layer(
        "backend",
        true,
        &format!("{backend}{}", why.unwrap_or_default()),
    )];
    layers.extend(match backend {
        Backend::View => view_layers(plan),
        Backend::Broker => broker_layers(plan, gate),
    });
    let mut unrecorded: Vec<String> = plan.direct().map(|it| it.display().to_string()).collect();
    unrecorded.extend(["/proc", "/dev", "refusals by Landlock"].map(String::from));
    let mut warnings = Vec::from_iter(abi.shortfall(backend));
    let lacks_restarts = backend == Backend::Broker && cfg!(not(target_arch = "x86_64"));
    warnings.extend(lacks_restarts.then(|| NO_RESTARTS.into()));
    Coverage {
        layers,
        unrecorded,
        warnings,
    }
}

fn view_layers(plan: &Plan) -> Vec<Layer> {
    let (abi, version) = (plan.landlock, format!("ABI {}", plan.landlock));
    let abstract_sockets = match abi.scopes() {
        true => "Landlock scope",
        false => "made in a network namespace of their own",
    };
    let mut layers = vec![
        layer("namespaces", true, "user, mount, PID, IPC"),
        layer("view", true, "FUSE, as the root"),
        layer("landlock-files", abi.limits_files(), &version),
        layer("landlock-scopes", abi.scopes(), &version),
        layer("abstract-sockets", true, abstract_sockets),
        layer(
            "seccomp",
            true,
            "refusals, exec and connect go to the supervisor",
        ),
        layer("exec-confirmation", true, "ptrace, after loading"),
    ];
    let network = || layer("network", true, "a namespace of its own, and a proxy");
    layers.extend(plan.own_network.then(network));
    layers
}

fn broker_layers(plan: &Plan, gate: &Gate) -> Vec<Layer> {
    let (abi, version) = (plan.landlock, format!("ABI {}", plan.landlock));
    let mut layers = vec![
        layer(
            "broker",
            true,
            "the supervisor opens and changes each file; checked files are judged at close",
        ),
        layer(
            "processes",
            true,
            "no namespace; the broker hides others, and keeps these dumpable",
        ),
        layer("landlock-files", abi.is_present(), &version),
        layer("landlock-scopes", abi.scopes(), &version),
        layer(
            "abstract-sockets",
            true,
            "named by the broker; no unix datagram sockets",
        ),
        layer(
            "seccomp",
            true,
            "an allow list; refusals and exec go to the supervisor",
        ),
        layer("exec-confirmation", true, "ptrace, after loading"),
    ];
    let network = || {
        layer(
            "network",
            true,
            "TCP on the host's loopback, to a proxy and to servers inside",
        )
    };
    layers.extend(gate.filters_network().then(network));
    layers
}

fn layer(name: &str, enforced: bool, detail: &str) -> Layer {
    Layer {
        name: name.into(),
        enforced,
        detail: detail.into(),
    }
}
