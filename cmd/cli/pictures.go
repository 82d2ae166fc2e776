package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"aimpipe/pipeline"
)

// pictureType returns the media type that the name of an --output file asks for.
func pictureType(path string) (string, error) {
	mime := map[string]string{".png": "image/png", ".svg": "image/svg+xml"}[strings.ToLower(filepath.Ext(path))]
	if mime == "" && path != "" {
		return "", usageError("--output cannot be %q", path).WithHint("name a file that ends in .png or .svg; --format csv prints rows")
	}
	return mime, nil
}

// savePictures writes the first picture to path, and any more to NAME-2.png, NAME-3.png and so on.
func savePictures(path string, report *pipeline.Report) error {
	mime, _ := pictureType(path) // it was checked before the list ran
	if mime == "" {
		return nil
	}
	saved, extension := 0, filepath.Ext(path)
	for _, step := range report.Steps {
		for _, attachment := range step.Attachments {
			if attachment.MIME != mime {
				continue
			}
			saved++
			name := path
			if saved > 1 {
				name = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(path, extension), saved, extension)
			}
			if err := os.WriteFile(name, attachment.Data, 0o666); err != nil {
				return fmt.Errorf("the picture could not be saved: %w", err)
			}
		}
	}
	if saved == 0 {
		return fmt.Errorf("%s was not written, since no step drew a picture; plot does if it finds values", path)
	}
	return nil
}
