//! Images that are over the limits are scaled down or dropped.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{ImageFormat, Rgb, RgbImage};
use serde_json::{Value, json};

use crate::support::{Home, StdioProxy, ToolResult, numbered_lines, text_block};

fn encode(image: &RgbImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// An image whose top half is red and whose bottom half is blue.
fn two_color_image(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |_, y| Rgb(if y < height / 2 { [255, 0, 0] } else { [0, 0, 255] }))
}

fn image_block(bytes: &[u8]) -> Value {
    json!({"type": "image", "mimeType": "image/any", "data": STANDARD.encode(bytes), "annotations": {"priority": 1}})
}

/// The image file that the client received.
fn received_image(reply: &ToolResult) -> Vec<u8> {
    let image =
        reply.value["content"].as_array().unwrap().iter().find(|block| block["type"] == "image").unwrap();
    assert_eq!(image["annotations"]["priority"], 1);
    STANDARD.decode(image["data"].as_str().unwrap()).unwrap()
}

#[test]
fn a_tall_image_is_scaled_in_its_own_format_and_the_original_is_stored() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP] {
        let original = encode(&two_color_image(50, 5000), format);
        let reply = proxy.call_returning(&json!({"content": [text_block("taken"), image_block(&original)]}));
        let reply = reply.assert_says(&["50×5000", "20×2000", "by 2.5."]);
        let scaled =
            image::load_from_memory_with_format(&received_image(&reply), format).unwrap().into_rgb8();
        assert_eq!((scaled.dimensions(), reply.data.as_str()), ((20, 2000), "taken"));
        assert!(scaled[(5, 990)][0] > 200 && scaled[(5, 1010)][2] > 200);
        assert_eq!(home.stored_bytes(&reply.handle()), original);
        proxy
            .call_read_tool(&reply.suggestions()[0])
            .assert_success()
            .assert_says(&["image of 50×5000 pixels"]);
    }
}

#[test]
fn an_image_at_the_limits_or_of_an_exempt_tool_is_untouched() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--exempt", "whole"]);
    for (tool, height) in [("fetch", 2000), ("whole", 2001)] {
        let result =
            json!({"content": [image_block(&encode(&two_color_image(9, height), ImageFormat::Png))]});
        assert_eq!(proxy.call_tool_returning(tool, &result).value, result);
    }
}

#[test]
fn a_large_image_is_scaled_in_both_content_fields_and_beside_capped_text() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &["--max-image-size", "50kB"]);
    let noise = RgbImage::from_fn(300, 300, |x, y| {
        Rgb(*(x * 300 + y).wrapping_mul(x * y + 2_654_435_761).to_le_bytes().last_chunk().unwrap())
    });
    let image = image_block(&encode(&noise, ImageFormat::Png));
    let reply = proxy.call_returning(&json!({"content": [image], "structuredContent": {"shot": image}}));
    assert!((25_000..=50_000).contains(&received_image(&reply).len()));
    let structured = &reply.value["structuredContent"];
    assert_eq!(
        (&structured["shot"], structured["freeboard"].as_str()),
        (&reply.value["content"][1], Some(&*reply.notice))
    );

    let reply =
        proxy.call_returning(&json!({"content": [image, text_block(&numbered_lines(9000))]})).assert_capped();
    assert_eq!(
        (reply.handles().len(), reply.assert_says(&["9,000 lines", "was scaled down"]).data.as_str()),
        (2, "")
    );
}

#[test]
fn a_decompression_bomb_or_corrupt_image_is_dropped_with_the_reason() {
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let tall = encode(&two_color_image(9, 3000), ImageFormat::Png);
    let bomb = [&tall[..16], &[0, 1, 0, 0, 0, 1, 0, 0], &tall[24..]].concat();
    for (bytes, why) in [(bomb, "over 100 million pixels"), (tall[..60].to_vec(), "cannot be decoded")] {
        let reply =
            proxy.call_returning(&json!({"content": [image_block(&bytes)]})).assert_says(&["left out", why]);
        assert_eq!(
            (reply.value["content"].as_array().unwrap().len(), home.stored_bytes(&reply.handle())),
            (1, bytes)
        );
    }
}
