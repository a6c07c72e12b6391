"""Synthetic degradations of an MNIST digit, as in real images. Each returns a file's bytes."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage


def upscale_digit(digit, size=112):
    """The foreground intensity, from 0 to 1."""
    return np.asarray(Image.fromarray(digit).resize((size, size), Image.Resampling.BICUBIC)) / 255


def encode_image(pixels, kind="PNG", dtype=np.uint8, **options):
    file = io.BytesIO()
    Image.fromarray(np.clip(pixels, 0, np.iinfo(dtype).max).astype(dtype)).save(
        file, kind, **options
    )
    return file.getvalue()


def place_randomly(foreground, height, width, random):
    top, left = (
        random.randint(height - len(foreground) + 1),
        random.randint(width - len(foreground) + 1),
    )
    return np.pad(
        foreground, [(top, height - top - len(foreground)), (left, width - left - len(foreground))]
    )


def render_on_white(digit, random):
    return encode_image(255 - 255 * upscale_digit(digit))


def invert_digit(digit, random):
    return encode_image(255 - digit)


def render_low_contrast(digit, random):
    return encode_image(150 - 50 * upscale_digit(digit) + random.normal(0, 3, (112, 112)))


def add_uneven_light(digit, random):
    y, x = np.indices((150, 150)) / 75 - 1
    angle = random.uniform(0, 2 * np.pi)
    light = 190 + 45 * (x * np.cos(angle) + y * np.sin(angle)) - 25 * (x**2 + y**2)
    return encode_image(light * (1 - 0.7 * place_randomly(upscale_digit(digit), 150, 150, random)))


def add_shadow(digit, random):
    shade = ndimage.gaussian_filter1d(np.arange(112.0) > random.randint(30, 80), 3, output=float)
    return encode_image((235 - 80 * shade) * (1 - 0.8 * upscale_digit(digit)))


def add_jpeg_noise(digit, random):
    return encode_image(
        220 - 180 * upscale_digit(digit) + random.normal(0, 10, (112, 112)), "JPEG", quality=30
    )


def erode_strokes(digit, random):
    depth = ndimage.distance_transform_edt(upscale_digit(digit, 168) > 0.35)
    ridge = (depth > 0) & (depth >= ndimage.maximum_filter(depth, 5) - 1.2)
    return encode_image(255 - 220 * ridge)


def render_small_off_center(digit, random):
    foreground = place_randomly(upscale_digit(digit, 42), 240, 320, random)
    return encode_image(230 - 200 * foreground, "JPEG")


def add_off_page_region(digit, random):
    margin = random.randint(10, 70)
    page = Image.fromarray(
        np.uint8(230 - 190 * place_randomly(upscale_digit(digit, 84), 130, 110, random))
    )
    photo = np.asarray(Image.fromarray(np.pad(page, margin)).rotate(random.uniform(-5, 5)))
    off_page = random.normal(random.uniform(20, 180), 3, photo.shape)
    return encode_image(np.where(photo > 0, photo, off_page), "JPEG")


def crop_tightly(digit, random):
    foreground = upscale_digit(digit)
    rows, columns = ndimage.find_objects((foreground > 0.1).astype(int))[0]
    return encode_image(255 - 255 * np.pad(foreground[rows, columns], [(0, 0), (8, 8)]))


def render_in_color(digit, random):
    foreground = upscale_digit(digit)[..., None]
    color = [(20, 40, 200), (220, 30, 30), (20, 140, 60)][random.randint(3)]
    return encode_image((1 - foreground) * (250, 240, 170) + foreground * color, "BMP")


def render_light_on_dark(digit, random):
    return encode_image(50 + 170 * upscale_digit(digit) + random.normal(0, 3, (112, 112)))


def render_transparent(digit, random):
    pixels = np.full((112, 112, 4), random.choice([0, 255]))  # black or white ink
    pixels[..., 3] = 255 * upscale_digit(digit)
    return encode_image(pixels)


def encode_16_bit(digit, random):
    return encode_image(60000 - 50000 * upscale_digit(digit), dtype=np.uint16)


def add_exif_orientation(digit, random):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown a quarter turn clockwise
    return encode_image(np.rot90(255 - 255 * upscale_digit(digit)), "JPEG", exif=exif)


def crop_foreground(foreground):
    return foreground[ndimage.find_objects((foreground > 0.25).astype(int))[0]]


def encode_random_polarity(foreground, random):
    return encode_image(255 * (foreground if random.rand() < 0.5 else 1 - foreground))


def draw_ruling_lines(shape, spacing, thickness, slope, bend, random):
    """How much of each pixel is covered by parallel lines that slant and sag."""
    y, x = np.indices(shape)
    y = y + slope * x + bend * shape[1] * np.sin(np.pi * x / shape[1]) + random.uniform(0, spacing)
    return np.clip((thickness + 1) / 2 - np.abs(y % spacing - spacing / 2), 0, 1)


def crop_tiny(digit, random):
    """Like the USPS data set."""
    size = random.randint(14, 33)
    crop = Image.fromarray(np.uint8(255 * crop_foreground(upscale_digit(digit))))
    return encode_random_polarity(np.asarray(ImageOps.pad(crop, (size, size))) / 255, random)


def crop_bold(digit, random):
    return encode_random_polarity(
        crop_foreground(ndimage.grey_dilation(upscale_digit(digit), 4)), random
    )


def add_margin(digit, random):
    """White around a black image, as matplotlib saves one, or black around a white one."""
    widths = random.randint(3, 70, (2, 2))
    return encode_random_polarity(np.pad(upscale_digit(digit), widths, constant_values=1), random)


def add_box(digit, random):
    """A form's cell, which the digit may touch."""
    foreground = np.pad(
        crop_foreground(upscale_digit(digit)), [random.randint(0, 25, 2), random.randint(10, 35, 2)]
    )
    cell = np.pad(foreground, random.randint(1, 4), constant_values=random.uniform(0.5, 1))
    photo = ndimage.rotate(np.pad(cell, random.randint(2, 30)), random.uniform(-3, 3), order=1)
    return encode_image(245 - 220 * photo)


def add_ruling_lines(digit, random, squared):
    """Blue, bent lines that cross the digit."""
    foreground = place_randomly(upscale_digit(digit, 140), 200, 200, random)
    spacing, thickness = random.uniform(35, 110), random.uniform(1, 3)
    slope, bend = random.uniform(-0.08, 0.08), random.uniform(-0.015, 0.015)
    lines = draw_ruling_lines(foreground.shape, spacing, thickness, slope, bend, random)
    if squared:
        lines = np.maximum(
            lines, draw_ruling_lines(foreground.shape, spacing, thickness, -slope, bend, random).T
        )
    blue = random.uniform(0.4, 1) * np.array([0.8, 0.6, 0.2])
    return encode_image(
        235 * (1 - lines[..., None] * blue) * (1 - 0.8 * foreground[..., None]), "JPEG"
    )


def render_on_ruled_paper(digit, random):
    return add_ruling_lines(digit, random, squared=False)


def render_on_squared_paper(digit, random):
    return add_ruling_lines(digit, random, squared=True)


def add_date_stamp(digit, random):
    """A camera's white caption on a dim photo."""
    photo = Image.fromarray(
        np.uint8(95 - 65 * place_randomly(upscale_digit(digit, 168), 240, 320, random))
    )
    ImageDraw.Draw(photo).text((240, 224), "2020-01-01", 255)
    return encode_image(np.asarray(photo), "JPEG")


def add_caption(digit, random):
    image = Image.fromarray(np.uint8(255 - 255 * np.pad(upscale_digit(digit, 168), 20)))
    ImageDraw.Draw(image).text((70, random.choice([2, 192])), "Figure 12", 0)
    return encode_image(np.asarray(image))


def add_speckles(digit, random):
    dots = ndimage.grey_dilation(random.rand(180, 180) < 2e-4, 3)
    return encode_image(
        240 - 200 * np.maximum(dots, place_randomly(upscale_digit(digit), 180, 180, random))
    )


def compose_page(lines, height=48, gap=0.3, slope=0.0):
    """A page's foreground, and each digit's box. A line lists digits, with None for a space."""
    width = round(height * (1.5 + gap) * max(map(len, lines))) + 2 * height
    rise = round(abs(slope) * width)
    page, boxes = np.zeros((2 * height * len(lines) + height + 2 * rise, width)), []
    for number, line in enumerate(lines):
        left = height
        for digit in line:
            if digit is None:
                left += height
                continue
            foreground = crop_foreground(upscale_digit(digit, round(1.4 * height)))
            top = height * (2 * number + 1) + rise + round(slope * left)
            page[top:, left:][: len(foreground), : foreground.shape[1]] += foreground
            boxes.append((left, top, left + foreground.shape[1], top + len(foreground)))
            left += foreground.shape[1] + round(gap * height)
    return page.clip(0, 1), boxes


MULTI_COMPONENT_CHARACTERS = {
    "川": [(25, 20, 31, 80), (47, 25, 53, 75), (69, 20, 75, 80)],
    "=": [(20, 34, 80, 40), (20, 60, 80, 66)],
    "i": [(47, 15, 53, 21), (47, 36, 53, 85)],
}


def draw_multi_component(name):
    """A grayscale image of one of MULTI_COMPONENT_CHARACTERS."""
    gray = np.full((100, 100), 255, np.uint8)
    for left, top, right, bottom in MULTI_COMPONENT_CHARACTERS[name]:
        gray[top:bottom, left:right] = 0
    return gray


DEGRADATIONS = [
    render_on_white,
    invert_digit,
    render_low_contrast,
    add_uneven_light,
    add_shadow,
    add_jpeg_noise,
    erode_strokes,
    render_small_off_center,
    add_off_page_region,
    crop_tightly,
    render_in_color,
    render_light_on_dark,
    render_transparent,
    encode_16_bit,
    add_exif_orientation,
    crop_tiny,
    crop_bold,
    add_margin,
    add_box,
    render_on_ruled_paper,
    render_on_squared_paper,
    add_date_stamp,
    add_caption,
    add_speckles,
]
