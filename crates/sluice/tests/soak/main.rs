//! A bad day, for as long as you like. `scripts/soak` runs it in a mount namespace of its own.

mod faults;
mod plant;
#[path = "../black_box/sandbox.rs"]
pub mod sandbox;
mod verdict;
mod work;

use std::time::{Duration, Instant};

use fastrand::Rng;
use sluice_core::duration;

use self::plant::Plant;
use self::work::Work;

#[test]
fn a_bad_day_loses_nothing_and_repeats_nothing() {
    let setting = |name| std::env::var(name).expect("run this with scripts/soak");
    let length = duration::parse(&setting("SOAK_FOR")).unwrap().unsigned_abs();
    let seed = setting("SOAK_SEED").parse().unwrap();
    println!("seed {seed}");
    let (mut random, mut plant, mut work) =
        (Rng::with_seed(seed), Plant::new(setting("SOAK_FAKETIME")), Work::default());

    // One daemon lives through the second half, so that what it leaks adds up.
    let mut footprints = Vec::new();
    for kills in [true, false] {
        let end = Instant::now() + length / 2;
        let mut turn = 0;
        while Instant::now() < end || turn < faults::KINDS {
            let fault = faults::strike(&mut plant, &mut random, turn, kills);
            for _ in 0..random.u32(2..6) {
                work.add(&plant, &mut random);
                std::thread::sleep(Duration::from_millis(random.u64(..300)));
            }
            fault.lift(&mut plant);
            work.add(&plant, &mut random);
            plant.servers().iter().for_each(|service| drop(service.take_log()));
            turn += 1;
        }
        println!("{turn} faults, {} kills", if kills { "with" } else { "without" });
        verdict::settle(&plant, &work);
        footprints.push(verdict::footprint(&plant));
    }
    verdict::check(&plant, &work);
    verdict::check_flat(&footprints[0], &footprints[1]);
}
