//! Outages, and requests that are wrong.

use std::time::Duration;

use ration_client::{Error, Hit, OnFailure, Settlement};
use ration_tests::{PATIENCE, Signal, block_on, eventually, free_address};

use crate::{Directory, ROOMY, builder, check, client, shop, user};

#[tokio::test]
async fn the_choice_for_failure_shows_in_the_decision() {
    let (client, hit) = (builder(free_address()).build().unwrap(), user("ada"));
    let error = client.check(&hit).await.unwrap_err();
    assert!(matches!(&error, Error::Unreachable(reason) if reason.contains("refused")), "{error}");
    assert!(!error.may_have_charged());

    for (choice, retry_after) in [(OnFailure::Allow, None), (OnFailure::Deny, Some(Duration::from_secs(1)))] {
        let client = client.with_on_failure(choice);
        let batch = client.check_many(&[user("ada"), Hit::new("", ("user", "ada"))]).await.unwrap();
        let reservation = client.reserve(&hit).await.unwrap();
        let [checked, peeked] = [client.check(&hit).await.unwrap(), client.peek(&hit).await.unwrap()];
        for decision in [&checked, &peeked, batch[0].as_ref().unwrap(), reservation.decision()] {
            assert_eq!((decision.is_allowed(), decision.retry_after()), (choice == OnFailure::Allow, retry_after));
            assert_eq!(decision.failure(), Some(&error));
        }
        assert!(matches!(batch[1], Err(Error::Invalid(_))));
        assert_eq!(client.settle(&reservation, 1).await, Ok(Settlement::NotReserved));
        assert_eq!(client.report(&hit).await, Err(error.clone()));
        assert_eq!(client.refund(&hit).await, Err(error.clone()));
    }
}

#[tokio::test]
async fn an_invalid_request_is_never_allowed() {
    let ration = shop(5);
    let invalid = [
        (Hit::new("", ("user", "ada")), "domain is empty"),
        ((0..300).fold(user("ada"), |hit, _| hit.and(("user", "ada"))), "301 descriptors"),
        (user(&"a".repeat(5 << 20)), "the most is 4194304"),
    ];
    for envoy_api in [false, true] {
        let client = builder(ration.grpc).on_failure(OnFailure::Allow).envoy_api(envoy_api).build().unwrap();
        for (hit, fault) in &invalid {
            let answer = client.check(hit).await;
            assert!(matches!(&answer, Err(Error::Invalid(reason)) if reason.contains(fault)), "{answer:?}");
        }
    }
}

#[test]
fn a_call_ends_at_its_deadline_and_is_not_repeated_even_by_a_waiter() {
    let mut ration = shop(ROOMY);
    let patient = client(&ration);
    assert!(check(&patient).unwrap().is_allowed());
    ration.signal(Signal::Stop);
    let timeout = Duration::from_millis(300);
    let hasty = patient.with_timeout(timeout).with_on_failure(OnFailure::Deny);
    let decision = block_on(hasty.until_allowed(&user("ada"), PATIENCE)).unwrap();
    assert_eq!(decision.failure(), Some(&Error::TimedOut(timeout)));
}

#[test]
fn a_client_finds_the_service_when_it_comes_back() {
    let mut ration = shop(5);
    let client = client(&ration);
    assert!(check(&client).is_ok());
    ration.kill();
    eventually("the loss is noticed", || matches!(check(&client), Err(Error::Unreachable(_))));
    ration.restart();
    eventually("a check succeeds", || check(&client).is_ok());
}

#[test]
fn an_error_names_a_failed_lookup_and_a_wrong_port() {
    let error = check(&Directory::default().builder().build().unwrap()).unwrap_err().to_string();
    assert!(error.contains("ration.test:8081: cannot look up the replicas: no such name"), "{error}");

    let ration = shop(5);
    let error = check(&builder(ration.http).build().unwrap()).unwrap_err().to_string();
    assert!(error.contains("gRPC"), "{error}");
}
