//! `freeboard.node`. All that may block or take long gives a promise, and runs off the event loop.

#![allow(missing_docs, reason = "the TypeScript over this module is the interface")]

use std::sync::{Arc, mpsc};

use freeboard_bindings as shared;
use napi::bindgen_prelude::{Buffer, CallbackContext, Function, Object, PromiseRaw, ToNapiValue, Unknown};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi::{Env, Error, JsValue, Result};
use napi_derive::napi;

/// As much as a main thread has.
const STACK_SIZE: usize = 8 << 20;

fn thrown(error: shared::Error) -> Error {
    Error::from_reason(error.0)
}

/// Runs `work` on a thread of its own. In Node's small pool, fits that wait for summaries would hold up the lookups
/// that those need.
fn promise<T: ToNapiValue + Send + 'static>(
    env: &Env,
    work: impl FnOnce() -> shared::Result<T> + Send + 'static,
) -> Result<Object<'_>> {
    let (deferred, promise) = env.create_deferred()?;
    let settle = move || {
        let outcome = work().map_err(thrown);
        deferred.resolve(move |_| outcome);
    };
    let spawned = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(settle);
    spawned.map_err(|error| thrown(shared::Error::internal(error)))?;
    Ok(promise)
}

#[napi(object, use_nullable = true)]
pub struct View {
    pub text: String,
    pub handle: Option<String>,
}

#[napi]
pub struct Capper {
    inner: shared::Capper,
}

#[napi]
impl Capper {
    #[napi(constructor)]
    pub fn new(options: String) -> Result<Self> {
        Ok(Self { inner: shared::Capper::new(&options).map_err(thrown)? })
    }

    #[napi]
    pub fn fits(&self, tool: String, text: String) -> bool {
        self.inner.fits(&tool, text.len())
    }

    #[napi]
    pub fn cap<'env>(&self, env: &'env Env, tool: String, content: &[u8]) -> Result<Object<'env>> {
        let (capper, content) = (self.inner.clone(), content.to_vec());
        promise(env, move || Ok(capper.cap(&tool, &content)?.map(|(text, handle)| View { text, handle })))
    }

    #[napi]
    pub fn read<'env>(&self, env: &'env Env, arguments: String) -> Result<Object<'env>> {
        let capper = self.inner.clone();
        promise(env, move || capper.read(&arguments))
    }

    #[napi]
    pub fn read_raw<'env>(&self, env: &'env Env, handle: String) -> Result<Object<'env>> {
        let capper = self.inner.clone();
        promise(env, move || capper.read_raw(&handle).map(Buffer::from))
    }
}

#[napi]
pub struct Fitter {
    inner: shared::Fitter,
}

#[napi]
impl Fitter {
    #[napi(constructor)]
    pub fn new(
        options: String,
        summarizer: Option<Function<String, PromiseRaw<'static, String>>>,
    ) -> Result<Self> {
        let summarizer = summarizer.map(blocking).transpose()?;
        Ok(Self { inner: shared::Fitter::new(&options, summarizer).map_err(thrown)? })
    }

    #[napi]
    pub fn fit<'env>(&self, env: &'env Env, body: &[u8]) -> Result<Object<'env>> {
        let (fitter, body) = (self.inner.clone(), body.to_vec());
        promise(env, move || fitter.fit(&body).map(|inner| Fitted { inner }))
    }

    #[napi]
    pub fn fit_http<'env>(&self, env: &'env Env, url: String, body: &[u8]) -> Result<Object<'env>> {
        let (fitter, body) = (self.inner.clone(), body.to_vec());
        promise(env, move || Ok(fitter.fit_http(&url, &body)?.map(|inner| Fitted { inner })))
    }
}

/// Makes an async `function` one that another thread can call and wait for. It does not keep the process alive.
fn blocking(function: Function<String, PromiseRaw<'static, String>>) -> Result<shared::Summarizer> {
    let function = function.build_threadsafe_function::<String>().weak::<true>().build()?;
    Ok(Arc::new(move |request| {
        let (answered, answer) = mpsc::channel();
        function.call_with_return_value(
            request,
            ThreadsafeFunctionCallMode::NonBlocking,
            move |promise, _| {
                let failed = answered.clone();
                let Ok(promise) = promise else { return Ok(()) };
                let fulfilled = promise.then(move |reply| Ok(answered.send(Ok(reply.value)).is_ok()))?;
                fulfilled.catch(move |reason: CallbackContext<Unknown>| {
                    let text =
                        reason.value.coerce_to_string().and_then(|text| text.into_utf8()?.into_owned());
                    Ok(failed.send(Err(text.unwrap_or_default())).is_ok())
                })?;
                Ok(())
            },
        );
        answer.recv().unwrap_or_else(|_| Err("the summarizer gave no promise".into()))
    }))
}

#[napi]
pub struct Fitted {
    inner: shared::Fitted,
}

#[napi]
impl Fitted {
    #[napi]
    pub fn body(&self) -> Option<Buffer> {
        self.inner.body().map(Buffer::from)
    }

    #[napi]
    pub fn report(&self) -> String {
        self.inner.report()
    }

    #[napi]
    pub fn messages(&self) -> String {
        self.inner.messages()
    }

    #[napi]
    pub fn record_usage<'env>(&self, env: &'env Env, input_tokens: Option<u32>) -> Result<Object<'env>> {
        let fitted = self.inner.clone();
        promise(env, move || fitted.record_usage(input_tokens.map(|tokens| tokens as usize)))
    }

    #[napi]
    pub fn retry<'env>(&self, env: &'env Env, status: u16, error_body: &[u8]) -> Result<Object<'env>> {
        let (fitted, error_body) = (self.inner.clone(), error_body.to_vec());
        promise(env, move || Ok(fitted.retry(status, &error_body)?.map(|inner| Self { inner })))
    }

    #[napi]
    pub fn read_response(&self, status: u16, data: &[u8]) -> Result<&'static str> {
        self.inner.read_response(status, data).map_err(thrown)
    }

    #[napi]
    pub fn finish<'env>(&self, env: &'env Env) -> Result<Object<'env>> {
        let fitted = self.inner.clone();
        promise(env, move || fitted.finish())
    }
}

#[napi]
pub fn count_tokens(env: &Env, text: String, tokenizer: String) -> Result<Object<'_>> {
    promise(env, move || Ok(shared::count_tokens(&text, &tokenizer)? as f64))
}

#[napi]
pub fn render(env: &Env, case: String) -> Result<Object<'_>> {
    promise(env, move || shared::render(&case))
}

#[napi]
pub fn read_tool() -> String {
    shared::read_tool()
}
