package example;

import org.springframework.http.MediaType;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Makes one call to a provider for each request, with no retry. */
@RestController
class CallController {
    private final Greeter greeter;

    CallController(Greeter greeter) {
        this.greeter = greeter;
    }

    @GetMapping(path = "/call", produces = MediaType.TEXT_PLAIN_VALUE)
    String call() {
        return greeter.greeting();
    }
}
