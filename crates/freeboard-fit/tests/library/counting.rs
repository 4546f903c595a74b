//! Images, documents and bytes.

use base64::Engine;

use crate::support::*;

/// The header of a PNG, and `len` bytes that stand for its pixels.
fn png(width: u32, height: u32, len: usize) -> String {
    let bytes = [
        &b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..],
        &width.to_be_bytes(),
        &height.to_be_bytes(),
        &vec![0xfb; len],
    ]
    .concat();
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

fn anthropic_image(data: &str) -> Value {
    json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}})
}

fn media_tokens(body: &Value, model: &str) -> usize {
    let target = Target { model: Some(model.into()), ..Target::default() };
    Fitter::default().count(body.to_string().replace('/', "\\/").as_bytes(), &target).unwrap().sizes.media
}

#[test]
fn an_image_costs_what_its_pixels_do() {
    let data = png(1920, 1080, 1_000_000);
    let saying = |part: Value| json!({"messages": [{"role": "user", "content": [part]}]});
    let claude = saying(anthropic_image(&data));
    let openai =
        saying(json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{data}")}}));
    let gemini =
        json!({"contents": [{"parts": [{"inline_data": {"mime_type": "image/png", "data": data}}]}]});
    let cases = [
        (&claude, "claude-opus-4-8", 2691),
        (&claude, "claude-haiku-4-5", 1568),
        (&openai, "gpt-4o", 85 + 6 * 170),
        (&openai, "gpt-5.4", 2448),
        (&gemini, "gemini-3-pro", 1120),
    ];
    for (body, model, tokens) in cases {
        assert_eq!(media_tokens(body, model), tokens, "{model}");
    }
}

#[test]
fn a_pdf_costs_what_its_pages_do() {
    let pages = "<</Type/Page>>".repeat(6);
    let mut pdf = b"%PDF-1.5 /Type /Pages << /Type /Page >> << /Type /ObjStm >>\nstream\r\n".to_vec();
    std::io::copy(&mut flate2::read::ZlibEncoder::new(pages.as_bytes(), Default::default()), &mut pdf)
        .unwrap();
    let source = json!({"type": "base64", "data": base64::engine::general_purpose::STANDARD.encode(pdf)});
    let body = json!({"messages": [{"role": "user", "content": [{"type": "document", "source": source}]}]});
    assert_eq!(media_tokens(&body, "claude-haiku-4-5"), 7 * 3000);
}

#[test]
fn bytes_and_images_are_budgets_too() {
    let mut body = request(Api::Anthropic, &turns(40, 4, 4), &[("shell", 10)]);
    for number in 0..40 {
        let mut image = anthropic_image(&png(100, 100, 75_000 + number));
        image["cache_control"] = if number == 0 { json!({"type": "ephemeral"}) } else { Value::Null };
        body["messages"][2 + 2 * number]["content"][0]["content"].as_array_mut().unwrap().push(image);
    }
    let images = |sent: &Value| sent.to_string().matches("image/png").count();
    let mut fixture = Fixture::new(200_000);
    fixture.fitter.settings.max_bytes = Some(2_000_000);
    let sent = fixture.fit(&body);
    assert!(sent.to_string().len() <= 2_000_000 && images(&sent) >= 10);
    let stub = &sent["messages"][2]["content"][0]["content"][1];
    assert!(stub["text"].as_str().unwrap().contains("100x100 pixels") && stub["cache_control"].is_object());
    let is_image_or_transcript = |stored: &Vec<u8>| stored.starts_with(b"\x89PNG") || stored.len() < 10_000;
    assert!(fixture.archive.content.lock().unwrap().values().all(is_image_or_transcript));

    let mut fixture = Fixture::new(200_000);
    fixture.fitter.settings.max_images = Some(20);
    assert_eq!(images(&fixture.fit(&body)), 12);
}

#[test]
fn claude_gets_at_most_twenty_images_if_one_is_large() {
    let mut body = request(Api::Anthropic, &turns(21, 4, 4), &[("shell", 10)]);
    for number in 0..21 {
        body["messages"][2 + 2 * number]["content"][0]["content"] =
            json!([anthropic_image(&png(2560, 1440, 99))]);
    }
    assert_eq!(Fixture::new(200_000).fit(&body).to_string().matches("image/png").count(), 12);
}
