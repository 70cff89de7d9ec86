//! Makes a whole world of one seed.

use super::stories::{Harness, Step};
use super::world::*;

/// The seeds to try. `AGREEMENT_SEEDS=500` tries more, and `AGREEMENT_SEEDS=17..18` one alone.
pub fn seeds() -> std::ops::Range<u64> {
    let given = std::env::var("AGREEMENT_SEEDS").unwrap_or("4".into());
    let (first, end) = given.split_once("..").unwrap_or(("0", &given));
    first.parse().unwrap()..end.parse().unwrap()
}

/// Three weeks, in each of which all machines are busy at the same moment. Odd seeds are sealed.
pub fn world_of(seed: u64) -> World {
    let mut world = World::new(seed, seed % 2 == 1, if seed % 4 < 2 { 1 } else { 3 });
    for start in [0, 7, 14].map(|day| NEW_YEAR + day * DAY) {
        for machine in ["one", "two", STRANGER] {
            add_scene(&mut world, machine, start);
        }
        let mut times = Vec::from_iter((0..30).map(|_| start + world.rng.i64(0..20_000)));
        times.sort_unstable();
        world.add_unrelated_calls("one", &times);
    }
    world.end_sessions();
    world
}

/// Up to three conversations at once: without gateways, with one each, or with one for all.
fn add_scene(world: &mut World, machine: &str, start: i64) {
    let (count, gateways) = (world.rng.usize(1..=3), world.rng.u8(..5));
    let shared = (gateways == 1).then(|| world.gateway(machine, start));
    let harnesses = [Harness::Claude, Harness::CountingClaude, Harness::Gemini, Harness::Codex];
    let mut harness = world.rng.choice(harnesses).unwrap();
    for _ in 0..count {
        if world.rng.u8(..3) == 0 {
            harness = world.rng.choice(harnesses).unwrap();
        }
        let gateway = shared.or_else(|| (gateways > 1).then(|| world.gateway(machine, start)));
        let turns = Vec::from_iter((0..world.rng.u8(1..=2)).map(|_| steps(world, harness, count == 1)));
        let time = start + world.rng.i64(0..1500);
        let mut story = world.story(machine, harness, time, gateway);
        story.is_crowded = count > 1;
        let mut has_jumped = false;
        for mut steps in turns {
            let jumps = |step: &Step| matches!(step, Step::Weekend { .. } | Step::ClockJump(_));
            // After two jumps, a conversation could reach into the next week's.
            steps.retain(|step| !jumps(step) || !std::mem::replace(&mut has_jumped, true));
            story.turn(&steps);
        }
    }
}

/// The steps of one turn. The first is an everyday call, from which a gateway's nameless rows get their conversation.
fn steps(world: &mut World, harness: Harness, is_alone: bool) -> Vec<Step> {
    use Step::*;

    let mut pool =
        vec![BuiltIn, Mcp, Mcp, Unrecorded, Unproposed, Cancelled, Task(5000), Task(2 * DAY), Rounds];
    // Sealed digests of one task's id do not agree between processes.
    pool.extend((!world.is_sealed).then_some(ForeignTask));
    match harness {
        Harness::Claude | Harness::CountingClaude => {
            pool.extend([LateEnd, Denied, Weekend { is_mcp: world.rng.bool() }])
        }
        Harness::Codex => pool.extend([Script, Script, LateEnd]),
        Harness::Gemini => {}
    }
    // A step of the clock would move the rows of the machine's other conversations too.
    if harness == Harness::Claude && is_alone {
        pool.extend([-2 * HOUR, -60_000, 60_000, 2 * HOUR].map(ClockJump));
    }
    let first = if world.rng.bool() { BuiltIn } else { Mcp };
    [first].into_iter().chain((0..world.rng.u8(1..=3)).map(|_| pool[world.rng.usize(..pool.len())])).collect()
}
