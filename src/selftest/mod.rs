//! A mutation harness inside the binary. A check that cannot fail proves nothing, so each case must pass on a
//! clean run, and then fail on the same run with its own defect put in.

mod case;
mod cases;
mod demo;
mod kills;
mod lab;
mod lost_log;
mod race;
mod retention;
mod sealing;
pub mod server;

use std::io;

use cases::Case;
pub use demo::demo;
use lab::Lab;

use case::Seen;

#[derive(serde::Serialize)]
pub struct Check {
    pub case: &'static str,
    pub mutation: Option<String>,
    pub passed: bool,
    pub detail: String,
}

/// Runs every case, and reports each check as it is made.
pub fn run(mut report: impl FnMut(Check)) -> io::Result<()> {
    let mut lab = Lab::new()?;
    cases::ALL.iter().for_each(|case| run_case(case, &mut lab, &mut report));
    Ok(())
}

fn run_case(case: &Case, lab: &mut Lab, report: &mut impl FnMut(Check)) {
    let mut check = |mutation, outcome: Result<String, String>| {
        let passed = outcome.is_ok();
        report(Check { case: case.name, mutation, passed, detail: outcome.unwrap_or_else(|detail| detail) });
    };
    let clean = match (case.run)(lab, None) {
        Ok(clean) => clean,
        Err(error) => return check(None, Err(format!("could not run: {error}"))),
    };
    check(None, clean.judgement);
    for &mutation in case.mutations {
        let outcome = match (case.run)(lab, Some(mutation)) {
            Err(error) => Err(format!("could not run: {error}")),
            Ok(seen) if seen.evidence == clean.evidence => Err("the mutation changed nothing".into()),
            Ok(Seen { judgement: Ok(detail), .. }) => Err(format!("the defect went unnoticed: {detail}")),
            Ok(Seen { judgement: Err(caught), .. }) => Ok(caught),
        };
        check(Some(mutation.name()), outcome);
    }
}

#[cfg(test)]
mod tests {
    use super::case::Mutation;
    use super::*;

    fn outcomes(run: fn(&mut Lab, Option<Mutation>) -> io::Result<Seen>) -> Vec<(bool, String)> {
        let (case, mut checks) = (Case { name: "case", mutations: &[Mutation::CutTail], run }, Vec::new());
        run_case(&case, &mut Lab::new().unwrap(), &mut |check| checks.push((check.passed, check.detail)));
        checks
    }

    #[test]
    fn a_mutation_that_changes_nothing_is_rejected() {
        let checks = outcomes(|_, mutation| {
            Ok(Seen { evidence: vec![], judgement: mutation.map_or(Ok("a".into()), |_| Err("b".into())) })
        });
        assert_eq!(checks, [(true, "a".into()), (false, "the mutation changed nothing".into())]);
    }

    #[test]
    fn a_check_that_cannot_fail_is_rejected() {
        let checks = outcomes(|_, mutation| {
            Ok(Seen { evidence: vec![mutation.is_some().into()], judgement: Ok("a".into()) })
        });
        assert_eq!(checks[1], (false, "the defect went unnoticed: a".into()));
    }
}
