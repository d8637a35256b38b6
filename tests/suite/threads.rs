//! Many threads, few threads, and waiting inside the application's rayon pool.

use std::thread;

use rayon::prelude::*;

use crate::support::*;

#[test]
fn workers_of_the_callers_pool_may_submit_and_wait() -> Result<()> {
    if !is_child() {
        for threads in ["1", "2", "8"] {
            run_child(&[("RAYON_NUM_THREADS", &threads)]);
        }
        return Ok(());
    }
    let queue = queue();
    // On the CPU the large one needs our pool, and the small one runs on whichever thread is there.
    let inputs = [sized(300_000, 70), 10].map(|len| Array::full(&queue, [len], 1i64).unwrap());
    (0..600).into_par_iter().try_for_each(|task| {
        let input = &inputs[usize::from(task % 4 > 0)];
        assert_eq!((input * task).sum().item()?, task * input.size() as i64);
        Ok(())
    })
}

#[test]
fn threads_on_their_own_queues_share_arrays() -> Result<()> {
    let home = queue();
    let counters = [Array::<i32>::zeros(&home, [50])?, Array::zeros(&home, [50])?];
    let work = |turn: usize| -> Result<()> {
        let own = queue();
        let (target, other) = (counters[turn % 2].to_queue(&own)?, counters[1 - turn % 2].to_queue(&own)?);
        let mut added = 0;
        while added < 40 {
            // The threads name the two arrays in opposite orders, and a lost race is a stale expression.
            match target.assign(&target + 1 + &other * 0) {
                Ok(()) => added += 1,
                Err(error) => assert_eq!(error.kind(), ErrorKind::Stale),
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        [0, 1, 2, 3].map(|turn| scope.spawn(move || work(turn))).map(|t| t.join().unwrap().unwrap())
    });
    assert_eq!([counters[0].to_vec()?, counters[1].to_vec()?], [[80; 50]; 2]);
    Ok(())
}

#[test]
fn sums_have_the_same_bits_for_any_number_of_threads() -> Result<()> {
    if !is_child() {
        let reports = ["1", "2", "5"].map(|threads| run_child(&[("RAYON_NUM_THREADS", &threads)]));
        assert!(!reports[0].is_empty() && reports.iter().all(|report| *report == reports[0]), "{reports:?}");
        return Ok(());
    }
    let mut rng = fastrand::Rng::with_seed(7);
    let a = Array::from_vec(&queue(), (0..sized(3_000_000, 3000)).map(|_| rng.f32() - 0.5).collect())?;
    report([a.sum().to_vec()?, a.reshape([-1, 3])?.sum_axis(0).to_vec()?]);
    Ok(())
}
