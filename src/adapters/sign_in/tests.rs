use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

/// Takes a second to answer. Its tokens last an hour, and each is the number of its request.
#[derive(Default)]
struct Counter {
    requests: u32,
    failure: Option<SignInError>,
}

impl Issuer for Arc<Mutex<Counter>> {
    fn issue(&self) -> BoxFuture<'_, Result<Issued, SignInError>> {
        Box::pin(async {
            sleep(Duration::from_secs(1)).await;
            let mut counter = self.lock();
            counter.requests += 1;
            let token = Secret::new(counter.requests.to_string());
            counter.failure.clone().map_or(Ok(Issued { token, account: "bot".into(), lifetime: MINUTE * 60 }), Err)
        })
    }
}

fn counted() -> (Arc<SignIn>, Arc<Mutex<Counter>>) {
    let counter = Arc::<Mutex<Counter>>::default();
    (SignIn::new(counter.clone()), counter)
}

fn outage(pause: Duration) -> SignInError {
    SignInError::Unavailable { reason: "down".into(), pause }
}

/// The token with which a request succeeds, at a server that refuses those below `first_good`.
async fn request(sign_in: &Arc<SignIn>, first_good: u32) -> Result<u32, SignInError> {
    let work = |token: Secret| async move {
        let number = token.expose().parse().unwrap();
        if number < first_good { Err(SignInError::Refused("by the server".into())) } else { Ok(number) }
    };
    sign_in.with_token(work, |_| true).await
}

async fn ten_at_once(sign_in: &Arc<SignIn>, first_good: u32) -> Vec<Result<u32, SignInError>> {
    let mut outcomes = join_all((0..10).map(|_| request(sign_in, first_good))).await;
    outcomes.dedup();
    outcomes
}

#[tokio::test(start_paused = true)]
async fn one_renewal_serves_all_and_delays_none_while_the_token_lasts() {
    let (sign_in, counter) = counted();
    assert_eq!(ten_at_once(&sign_in, 0).await, [Ok(1)]);
    sleep(MINUTE * 29).await;
    assert_eq!(ten_at_once(&sign_in, 0).await, [Ok(1)]);

    sleep(MINUTE).await;
    let due_at = Instant::now();
    assert_eq!((ten_at_once(&sign_in, 0).await, due_at.elapsed()), (vec![Ok(1)], Duration::ZERO));
    sleep(MINUTE).await;
    assert_eq!(ten_at_once(&sign_in, 0).await, [Ok(2)]);

    sleep(MINUTE * 60).await;
    assert_eq!((ten_at_once(&sign_in, 0).await, counter.lock().requests), (vec![Ok(3)], 3));
}

#[tokio::test(start_paused = true)]
async fn a_refused_token_is_replaced_at_once_but_only_once_a_minute() {
    let (sign_in, counter) = counted();
    assert_eq!(ten_at_once(&sign_in, 2).await, [Ok(2)]);
    assert_eq!(ten_at_once(&sign_in, 3).await, [Err(SignInError::Refused("by the server".into()))]);
    sleep(MINUTE).await;
    assert_eq!((ten_at_once(&sign_in, 3).await, counter.lock().requests), (vec![Ok(3)], 3));
}

#[tokio::test(start_paused = true)]
async fn a_failed_renewal_keeps_the_token_and_is_tried_ever_more_rarely() {
    let (sign_in, counter) = counted();
    request(&sign_in, 0).await.unwrap();
    counter.lock().failure = Some(outage(Duration::ZERO));
    for _ in 0..58 * 60 {
        sleep(Duration::from_secs(1)).await;
        assert_eq!(request(&sign_in, 0).await, Ok(1));
    }
    let requests = counter.lock().requests;
    assert!((25..35).contains(&requests), "{requests} in 28 minutes");

    sleep(MINUTE).await;
    assert_eq!(ten_at_once(&sign_in, 0).await, [Err(outage(Duration::ZERO))]);
    counter.lock().failure = None;
    sleep(MINUTE * 2).await;
    assert_eq!(request(&sign_in, 0).await, Ok(counter.lock().requests));
}

#[tokio::test(start_paused = true)]
async fn an_issuer_is_left_alone_for_as_long_as_it_asks() {
    let (sign_in, counter) = counted();
    counter.lock().failure = Some(outage(MINUTE * 10));
    request(&sign_in, 0).await.unwrap_err();
    counter.lock().failure = None;
    sleep(MINUTE * 9).await;
    assert_eq!(request(&sign_in, 0).await, Err(outage(MINUTE * 10)));
    sleep(MINUTE).await;
    assert_eq!(request(&sign_in, 0).await, Ok(2));
}
