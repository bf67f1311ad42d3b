//! What every export crosses: JSON conversion, errors with a code, panic capture and the move off the JS thread.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Once, PoisonError};

use napi::bindgen_prelude::{
    FromNapiValue, Function, JsObjectValue, Object, ToNapiValue, Unknown,
    create_custom_tokio_runtime, spawn_blocking,
};
use napi::{Env, JsError, JsValue, sys};
use napi_derive::napi;
use serde::Serialize;
use serde::de::DeserializeOwned;
use subagents_core::base::debug_log::log_error;
use subagents_core::base::json;
use subagents_core::{Cancel, Code, OrLog};

/// A result whose error reaches JavaScript with its status as `code`.
pub type Result<T> = napi::Result<T, &'static str>;

/// Where the latest panic happened. A panic in a worker thread is caught on another, so this is not thread-local.
static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

/// Replaces the default panic hook, which would print into the middle of Pi's screen. The hook is
/// this library's own, not Node's.
pub fn install_panic_hook() {
    std::panic::set_hook(Box::new(|panic| {
        let location = panic.location().map(ToString::to_string);
        tracing::error!(pid = std::process::id(), at = location, "a panic");
        *LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner) = location.unwrap_or_default();
    }));
}

/// Runs `work` on the JS thread. A panic becomes an error with the code `ERR_PANIC`.
pub fn catch_panic<T>(work: impl FnOnce() -> subagents_core::Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| {
            // The extension goes on without some results, and has no log of its own.
            log_error("answering JavaScript", &error);
            napi::Error::new(error.code.as_str(), error.message)
        }),
        Err(panic) => {
            let cause = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            let message = format!(
                "pi-native-subagents hit a bug: {} (at {})",
                cause.unwrap_or("unknown cause"),
                LAST_PANIC.lock().unwrap_or_else(PoisonError::into_inner)
            );
            Err(napi::Error::new("ERR_PANIC", message))
        }
    }
}

/// Gives napi the tokio runtime that background work runs on.
///
/// Every job blocks, so only tokio's blocking pool is used. It starts a thread when a job finds none
/// idle, and ends threads that stay idle. napi's default runtime would also start one for each core
/// as the addon loads.
pub fn install_runtime() -> napi::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .thread_name("native-subagents")
        // With a limit, jobs that wait for a lock could take every thread from the job that would release it.
        .max_blocking_threads(usize::MAX)
        .build()?;
    create_custom_tokio_runtime(runtime);
    Ok(())
}

/// Runs `work` on tokio's blocking pool, and settles a promise with the outcome.
///
/// Not on libuv's pool: it has four threads, which Pi's file reads need, and Node waits for them at exit.
pub fn spawn_promise<T: ToNapiValue + Send + 'static>(
    env: &Env,
    work: impl FnOnce() -> subagents_core::Result<T> + Send + 'static,
) -> Result<Promise<T>> {
    catch_panic(|| {
        let (deferred, promise) = env
            .create_deferred()
            .map_err(|error| Code::Io.error(format!("cannot start background work: {error}")))?;
        start_thread_pool();
        spawn_blocking(move || {
            let outcome = catch_panic(work);
            deferred.resolve(move |env| {
                outcome.map_err(|error| JsError::from(error).into_unknown(env).into())
            });
        });
        Ok(Promise(promise.raw(), PhantomData))
    })
}

/// Starts rayon's pool, on the JS thread. Rayon and the standard library read the environment as they
/// start their first thread, which another thread must not do while JavaScript can change it.
fn start_thread_pool() {
    static START: Once = Once::new();
    START.call_once(|| {
        let started = rayon::ThreadPoolBuilder::new().build_global();
        started.or_log("starting the scan threads");
    });
}

/// A value that a JavaScript object holds, and that background work uses and at last uses up.
pub struct Held<T>(Arc<Mutex<Option<T>>>);

impl<T: Send + 'static> Held<T> {
    pub fn new(value: T) -> Self {
        Self(Arc::new(Mutex::new(Some(value))))
    }

    /// Runs `work` on the value, as [`spawn_promise`] does.
    pub fn lend<R: ToNapiValue + Send + 'static>(
        &self,
        env: &Env,
        work: impl FnOnce(&mut T) -> subagents_core::Result<R> + Send + 'static,
    ) -> Result<Promise<R>> {
        let held = self.0.clone();
        spawn_promise(env, move || {
            work(
                held.lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .as_mut()
                    .ok_or_else(ended)?,
            )
        })
    }

    /// Runs `work` on the value and uses it up, so that later work is refused.
    pub fn consume<R: ToNapiValue + Send + 'static>(
        &self,
        env: &Env,
        work: impl FnOnce(T) -> subagents_core::Result<R> + Send + 'static,
    ) -> Result<Promise<R>> {
        let held = self.0.clone();
        spawn_promise(env, move || {
            work(
                held.lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .take()
                    .ok_or_else(ended)?,
            )
        })
    }
}

fn ended() -> subagents_core::Error {
    Code::Invalid.error("this object has already been ended")
}

/// A promise on its way out of the export that made it.
pub struct Promise<T>(sys::napi_value, PhantomData<T>);

impl<T> ToNapiValue for Promise<T> {
    unsafe fn to_napi_value(_: sys::napi_env, promise: Self) -> napi::Result<sys::napi_value> {
        Ok(promise.0)
    }
}

/// A record in transit as JSON text. V8 writes and parses text faster than N-API builds objects, the
/// Rust half can happen off the JS thread, and a key such as `__proto__` stays a plain key.
pub struct Json<T>(subagents_core::Result<String>, PhantomData<fn() -> T>);

impl<T: Serialize> From<T> for Json<T> {
    fn from(record: T) -> Self {
        Self(Ok(json::text(&record)), PhantomData)
    }
}

impl<T: DeserializeOwned> Json<T> {
    /// Reads the argument, or fails naming the member at fault.
    pub fn read(self) -> subagents_core::Result<T> {
        json::parse(&self.0?)
    }
}

fn json_method<'env, Argument: ToNapiValue, Return>(
    env: &'env Env,
    name: &str,
) -> napi::Result<Function<'env, Argument, Return>>
where
    Return: FromNapiValue,
{
    env.get_global()?
        .get_named_property_unchecked::<Object>("JSON")?
        .get_named_property_unchecked(name)
}

impl<T> FromNapiValue for Json<T> {
    unsafe fn from_napi_value(env: sys::napi_env, value: sys::napi_value) -> napi::Result<Self> {
        // SAFETY: the caller vouches for `env` and `value`.
        let value = unsafe { Unknown::from_napi_value(env, value) }?;
        let text =
            json_method::<Unknown, Option<String>>(&Env::from_raw(env), "stringify")?.call(value);
        let text = text.map_err(|error| {
            Code::Invalid.error(format!("the argument is not plain JSON: {}", error.reason))
        });
        Ok(Self(
            text.map(|text| text.unwrap_or_else(|| "null".into())),
            PhantomData,
        ))
    }
}

impl<T> ToNapiValue for Json<T> {
    unsafe fn to_napi_value(env: sys::napi_env, record: Self) -> napi::Result<sys::napi_value> {
        let text = record
            .0
            .map_err(|error| napi::Error::from_reason(error.message))?;
        Ok(
            json_method::<String, Unknown>(&Env::from_raw(env), "parse")?
                .call(text)?
                .raw(),
        )
    }
}

/// Stops background work. JavaScript ties it to an `AbortSignal`, because napi's own conversion of
/// one overwrites its `onabort`.
#[napi(namespace = "raw")]
#[derive(Default)]
pub struct Canceller(Cancel);

#[napi(namespace = "raw")]
impl Canceller {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi]
    pub fn cancel(&self) {
        self.0.cancel();
    }

    pub fn token(&self) -> Cancel {
        self.0.clone()
    }
}
