//! Some servers and proxies add `; charset=utf-8` to the content type. Git does not mind, and gix does.

use std::any::Any;
use std::io::{self, BufRead, Cursor, Read};

use gix::protocol::transport::client::blocking_io::http::{GetResponse, Http, PostBodyDataKind, PostResponse};

#[derive(Default)]
pub struct WithoutCharset<H>(H);

impl<H: Http> Http for WithoutCharset<H> {
    type Headers = Headers<H::Headers>;
    type ResponseBody = H::ResponseBody;
    type PostBody = H::PostBody;

    fn get(
        &mut self,
        url: &str,
        base_url: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> gix::Result<GetResponse<Self::Headers, Self::ResponseBody>> {
        let GetResponse { headers, body } = self.0.get(url, base_url, headers)?;
        Ok(GetResponse { headers: Headers::of(headers), body })
    }

    fn post(
        &mut self,
        url: &str,
        base_url: &str,
        headers: impl IntoIterator<Item = impl AsRef<str>>,
        body: PostBodyDataKind,
    ) -> gix::Result<PostResponse<Self::Headers, Self::ResponseBody, Self::PostBody>> {
        let PostResponse { post_body, headers, body } = self.0.post(url, base_url, headers, body)?;
        Ok(PostResponse { post_body, headers: Headers::of(headers), body })
    }

    fn configure(&mut self, config: &dyn Any) -> gix::Result<()> {
        self.0.configure(config)
    }

    fn redirected_base_url(&self) -> Option<String> {
        self.0.redirected_base_url()
    }
}

/// Read only when they are asked for: those of a POST come after its body has been written.
pub struct Headers<R> {
    lines: R,
    line: Cursor<Vec<u8>>,
}

impl<R> Headers<R> {
    fn of(lines: R) -> Self {
        Self { lines, line: Cursor::default() }
    }
}

impl<R: BufRead> BufRead for Headers<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.line.fill_buf()?.is_empty() {
            let mut line = Vec::new();
            self.lines.read_until(b'\n', &mut line)?;
            if let Some(end) = line.iter().position(|byte| *byte == b';').filter(|_| line.starts_with(b"content-type:"))
            {
                line.truncate(end);
                line.push(b'\n');
            }
            self.line = Cursor::new(line);
        }
        self.line.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.line.consume(amount);
    }
}

impl<R: BufRead> Read for Headers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.line.read(buffer)
    }
}
