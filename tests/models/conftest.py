# Imports torch with the product's OpenMP configuration, before any test module can import it without.
import bugmill.models.nn  # noqa: F401
