//! Validating an installation's input, and applying it to the stored installation.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{InstallationInput, LimitsInput, queries::StoredInstallation};
use crate::{
    control::{
        Caller, ControlError, ControlResult,
        access::RequiredRole,
        alerts::AlertTargetUpdate,
        validation::{validate_length, validate_service_name, validate_slug},
    },
    model::{Approval, Scope, quote_text},
    net::client::Egress,
};

const MAX_HOSTS: usize = 100;
const MAX_APPROVALS: usize = 50;
/// The options of an approval are sent in a header.
const MAX_OPTIONS_BYTES: usize = 2048;

/// An input that is valid and that its caller is authorized to send.
pub struct InstallationUpdate {
    pub scope: Scope,
    input: InstallationInput,
    alert_update: AlertTargetUpdate,
}

impl InstallationUpdate {
    pub async fn validate(
        egress: &Egress,
        caller: &Caller,
        scope: Scope,
        mut input: InstallationInput,
    ) -> ControlResult<Self> {
        caller.authorize(RequiredRole::Write, &scope, "installation")?;
        caller.require_operator_for("hosts", input.hosts.is_some())?;
        caller.require_operator_for("limits", input.limits.is_some())?;
        validate_approval_fields(caller, &input)?;
        let scope_in_body = Scope { app: input.app.clone(), env: input.env.clone(), portal: None };
        if !scope_in_body.contains(&scope) {
            let message = "differs from the app and environment in the URL";
            return Err(ControlError::invalid("app", message));
        }
        validate_slug("portal", scope.portal.as_deref().unwrap_or_default())?;
        input.hosts = input.hosts.as_deref().map(normalize_hosts).transpose()?;
        input.limits.map_or(Ok(()), validate_limits)?;
        let alert_update =
            AlertTargetUpdate::validate(egress, caller, input.alert_url.as_ref()).await?;
        Ok(Self { scope, input, alert_update })
    }

    pub fn to_audit_detail(&self) -> Value {
        let Self { scope, input, .. } = self;
        json!({
            "app": scope.app, "env": scope.env, "hosts": input.hosts, "active": input.active, "limits": input.limits,
            "approvedServices": input.approved_services, "addApprovals": input.add_approvals,
            "removeApprovals": input.remove_approvals, "alertUrlSet": input.alert_url.is_some(),
        })
    }

    /// Returns the new alert secret, if any.
    pub(super) fn apply(&self, stored: &mut StoredInstallation) -> ControlResult<Option<String>> {
        self.apply_approvals(&mut stored.approved_services)?;
        if let Some(hosts) = &self.input.hosts {
            stored.hosts.clone_from(hosts);
        }
        stored.active = self.input.active.unwrap_or(stored.active);
        if let Some(new) = self.input.limits {
            let limits = &mut stored.limits;
            limits.concurrency = new.concurrency.unwrap_or(limits.concurrency);
            limits.enqueue_per_second = new.enqueue_per_second.unwrap_or(limits.enqueue_per_second);
            limits.max_pending = new.max_pending.unwrap_or(limits.max_pending);
        }
        Ok(self.alert_update.apply(&mut stored.alert_target))
    }

    /// Replaces, then adds, then removes.
    fn apply_approvals(&self, approvals: &mut Vec<Approval>) -> ControlResult<()> {
        if let Some(replacement) = &self.input.approved_services {
            approvals.clone_from(replacement);
        }
        let added = self.input.add_approvals.as_deref().unwrap_or_default();
        let removed = self.input.remove_approvals.as_deref().unwrap_or_default();
        approvals.retain(|old| added.iter().all(|new| new.name != old.name));
        approvals.extend_from_slice(added);
        approvals.retain(|approval| !removed.contains(&approval.name));
        validate_length("approvedServices", approvals, MAX_APPROVALS)
    }
}

fn validate_approval_fields(caller: &Caller, input: &InstallationInput) -> ControlResult<()> {
    let InstallationInput { approved_services, add_approvals, remove_approvals, .. } = input;
    let changes_approvals =
        approved_services.is_some() || add_approvals.is_some() || remove_approvals.is_some();
    if changes_approvals && !caller.may_approve_services() {
        let cause = "only an operator, or a write token scoped to the portal and to no app, approves services";
        return Err(ControlError::Forbidden(cause.into()));
    }
    validate_approvals("approvedServices", approved_services.as_deref().unwrap_or_default())?;
    validate_approvals("addApprovals", add_approvals.as_deref().unwrap_or_default())?;
    let removed = remove_approvals.as_deref().unwrap_or_default();
    validate_length("removeApprovals", removed, MAX_APPROVALS)?;
    removed.iter().enumerate().try_for_each(|(index, name)| {
        validate_service_name(&format!("removeApprovals[{index}]"), name)
    })
}

fn validate_approvals(path: &str, approvals: &[Approval]) -> ControlResult<()> {
    validate_length(path, approvals, MAX_APPROVALS)?;
    for (index, approval) in approvals.iter().enumerate() {
        let name_path = format!("{path}[{index}].name");
        validate_service_name(&name_path, &approval.name)?;
        if approvals[..index].iter().any(|earlier| earlier.name == approval.name) {
            return Err(ControlError::invalid(&name_path, "is listed twice"));
        }
        if json!(approval.options).to_string().len() > MAX_OPTIONS_BYTES {
            let message = format!("are larger than {MAX_OPTIONS_BYTES} bytes");
            return Err(ControlError::invalid(&format!("{path}[{index}].options"), message));
        }
    }
    Ok(())
}

/// To the form of the edge's lookup: lower case, Punycode, and no port or trailing dot.
fn normalize_hosts(hosts: &[String]) -> ControlResult<Vec<String>> {
    validate_length("hosts", hosts, MAX_HOSTS)?;
    let normalize = |(index, host): (usize, &String)| {
        let without_port = host
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(&**host, |(name, _)| name);
        let parsed =
            url::Host::parse(without_port.trim_end_matches('.')).ok().map(|host| host.to_string());
        parsed.filter(|host| host.len() <= 253 && !host.contains('*')).ok_or_else(|| {
            let message = format!("{} is not a host name, such as crm.example", quote_text(host));
            ControlError::invalid(&format!("hosts[{index}]"), message)
        })
    };
    let unique: BTreeSet<_> =
        hosts.iter().enumerate().map(normalize).collect::<ControlResult<_>>()?;
    Ok(unique.into_iter().collect())
}

fn validate_limits(limits: LimitsInput) -> ControlResult<()> {
    for (field, value, max) in [
        ("concurrency", limits.concurrency.map(i64::from), 100_000),
        ("enqueuePerSecond", limits.enqueue_per_second.map(i64::from), 1_000_000_000),
        ("maxPending", limits.max_pending, 1_000_000_000_000),
    ] {
        if value.is_some_and(|value| !(1..=max).contains(&value)) {
            let message = format!("must be from 1 to {max}");
            return Err(ControlError::invalid(&format!("limits.{field}"), message));
        }
    }
    Ok(())
}
