// Snake as an OpenVINO extension. With the pip package, whose folder is $OV:
//   g++ -std=c++17 -O2 -shared -fPIC snake.cpp -o libsnake.so \
//       -I $OV/include $OV/libs/libopenvino.so.*

#include <cmath>

#include <openvino/core/extension.hpp>
#include <openvino/core/op_extension.hpp>
#include <openvino/op/op.hpp>

class Snake : public ov::op::Op {
public:
    OPENVINO_OP("Snake", "example");  // The type and the version of the emitter's Layer.

    Snake() = default;

    Snake(const ov::Output<ov::Node>& x, float frequency) : Op({x}), frequency(frequency) {
        constructor_validate_and_infer_types();
    }

    bool visit_attributes(ov::AttributeVisitor& visitor) override {
        visitor.on_attribute("frequency", frequency);
        return true;
    }

    void validate_and_infer_types() override {
        set_output_type(0, get_input_element_type(0), get_input_partial_shape(0));
    }

    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& inputs) const override {
        return std::make_shared<Snake>(inputs.at(0), frequency);
    }

    bool has_evaluate() const override { return true; }

    bool evaluate(ov::TensorVector& outputs, const ov::TensorVector& inputs) const override {
        outputs[0].set_shape(inputs[0].get_shape());
        const float* x = inputs[0].data<const float>();
        float* y = outputs[0].data<float>();
        for (size_t i = 0; i < inputs[0].get_size(); ++i) {
            const float wave = std::sin(frequency * x[i]);
            y[i] = x[i] + wave * wave / frequency;
        }
        return true;
    }

private:
    float frequency = 1;
};

OPENVINO_CREATE_EXTENSIONS(
    std::vector<ov::Extension::Ptr>({std::make_shared<ov::OpExtension<Snake>>()}));
