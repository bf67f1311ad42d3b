//! Pausing through tokio.

use std::time::Duration;

use subagents_core::pause::{Pause, PauseState};
use tokio::task::yield_now;

#[tokio::test]
async fn a_group_is_paused_once_all_who_work_are_parked() {
    let pause = Pause::default();
    pause.enter(-1);
    pause.enter(0);
    pause.pause();
    let worker = tokio::spawn({
        let pause = pause.clone();
        async move { pause.checkpoint(0).await }
    });
    yield_now().await;
    assert!(pause.is_parked(0));
    assert_eq!(pause.state(), PauseState::Pausing);
    pause.leave(-1);
    pause.reached(PauseState::Paused).await;

    pause.resume();
    pause.pause();
    yield_now().await;
    assert!(!worker.is_finished(), "resume then pause let a worker through");

    pause.resume();
    worker.await.unwrap();
    assert!(!pause.is_parked(0));
}

#[tokio::test]
async fn dropping_a_checkpoint_unparks_and_leaves_the_request() {
    let pause = Pause::default();
    pause.enter(0);
    pause.pause();
    assert!(tokio::time::timeout(Duration::from_millis(1), pause.checkpoint(0)).await.is_err());
    assert_eq!(pause.state(), PauseState::Pausing);
}
