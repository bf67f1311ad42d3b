//! How much proof a task or an agent file asks of a child's success.

use serde_json::{Value, json};

use super::names;
use crate::Result;
use crate::base::error::fail;
use crate::base::json::{self, apply, kebab_choice, record};

/// How much proof a success needs.
#[apply(kebab_choice)]
pub enum AcceptanceLevel {
    /// None.
    None,
    /// `checked` for a writer, else `attested`; recorded, but never failing the task.
    Auto,
    /// A report.
    Attested,
    /// A complete report, and nothing newly staged.
    Checked,
    /// That, and the user's commands pass.
    Verified,
}

/// Acceptance as an agent file or a task asks for it.
#[apply(record)]
#[derive(Default)]
#[serde(default, deny_unknown_fields)]
pub struct AcceptanceRequest {
    /// The level. `verified` if there are commands, else `auto`.
    pub level: Option<AcceptanceLevel>,
    /// Shell commands that must pass. Only an agent file may give them.
    #[serde(deserialize_with = "names::commands")]
    #[ts(type = "string[]")]
    pub verify: Vec<String>,
    /// Whether `structured_output` must carry the report (`on`), or has no field for it (`off`).
    pub report: Option<bool>,
}

impl AcceptanceRequest {
    /// Reads a level, `false`, or `{ level, verify, report }`.
    pub(crate) fn read(value: Value) -> Result<Self> {
        let mut value = match value {
            Value::Bool(false) => json!({ "level": "none" }),
            Value::Object(_) => value,
            level => json!({ "level": level }),
        };
        if let Some(report) = value
            .get_mut("report")
            .filter(|report| *report == "on" || *report == "off")
        {
            *report = (*report == "on").into();
        }
        json::convert(value).map_err(|error| error.about("acceptance"))
    }

    /// Reads the `acceptance` of a task, which a model writes.
    pub(crate) fn read_from_task(value: Value) -> Result<Self> {
        let request = Self::read(value)?;
        if !request.verify.is_empty() {
            fail!(
                Refused,
                "acceptance.verify cannot come from a call: put the commands in the agent's file or in delegate.json"
            );
        }
        Ok(request)
    }
}

/// Acceptance, decided for one launch.
#[apply(record)]
#[serde(deny_unknown_fields)]
pub struct AcceptancePlan {
    /// `attested`, `checked` or `verified`.
    pub level: AcceptanceLevel,
    /// Whether missing it fails the task.
    pub explicit: bool,
    /// The commands to run.
    pub verify: Vec<String>,
    /// Whether `structured_output` must carry the report, or has no field for it.
    pub report: Option<bool>,
}

impl AcceptancePlan {
    pub(crate) fn decide(
        task: Option<AcceptanceRequest>,
        agent: Option<AcceptanceRequest>,
        can_write: bool,
        default_commands: &[String],
    ) -> Result<Option<Self>> {
        if task.is_none() && agent.is_none() {
            return Ok(None);
        }
        let (task, agent) = (task.unwrap_or_default(), agent.unwrap_or_default());
        let implied = if agent.verify.is_empty() {
            AcceptanceLevel::Auto
        } else {
            AcceptanceLevel::Verified
        };
        let asked = task.level.or(agent.level).unwrap_or(implied);
        let (level, verify) = match asked {
            AcceptanceLevel::None => return Ok(None),
            AcceptanceLevel::Auto => (
                if can_write {
                    AcceptanceLevel::Checked
                } else {
                    AcceptanceLevel::Attested
                },
                Vec::new(),
            ),
            AcceptanceLevel::Verified if !agent.verify.is_empty() => (asked, agent.verify),
            AcceptanceLevel::Verified if !default_commands.is_empty() => {
                (asked, default_commands.to_vec())
            }
            AcceptanceLevel::Verified => fail!(
                Invalid,
                "acceptance 'verified' needs commands: set acceptance.verify in the agent's file or in delegate.json"
            ),
            level => (level, Vec::new()),
        };
        Ok(Some(Self {
            level,
            explicit: asked != AcceptanceLevel::Auto,
            verify,
            report: task.report.or(agent.report),
        }))
    }
}

impl From<AcceptancePlan> for AcceptanceRequest {
    fn from(plan: AcceptancePlan) -> Self {
        Self {
            level: Some(if plan.explicit {
                plan.level
            } else {
                AcceptanceLevel::Auto
            }),
            verify: plan.verify,
            report: plan.report,
        }
    }
}
